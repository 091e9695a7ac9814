"""Edits of a text's surface, which leave its meaning alone. An invariance names one with `edit`.

The wordings here are for training. `scan` has others, so that it judges a repair on what that never saw.
"""

from collections.abc import Callable, Mapping, Sequence
from random import Random

import regex

Edit = Callable[[str, Random], str]

_KEY_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_LONG_WORD = regex.compile(r"(?<![\w@#/.-])\p{L}{4,}(?![\w@/]|\.\w)")  # but no part of an address or a handle
_CHARACTERS_PER_TYPO = 80
_LAST_STOP = regex.compile(r"[.\u3002\u0964]+\s*$")
_MARK = regex.compile(r"(?<=\w)([,.;:?!])(?=\s|$)")

_GREETINGS = (
    "Hi,", "Hello.", "Hey,", "Hi all,", "Hello again,", "Dear Sir or Madam,", "Dear team,", "Good afternoon,",
    "Good evening.", "Morning,", "Hey folks,", "To whom it may concern:", "Greetings,", "Hi Sam,", "Dear Ms Lee,",
    "Attention support:",
)  # fmt: skip
_SIGNATURES = (
    "Regards, Sam", "Sincerely, Robin Clark", "Yours, J. Smith", "Best, Kim", "Cheers, Pat", "- Chris",
    "Sent from my iPad", "Sent from my laptop", "Posted from the app", "Yours truly, a customer", "Signed, Jo",
    "Dana Hill, Accounts", "Get the app for Android", "Bye for now", "Talk soon, Lee", "Tel. 555 0142",
)  # fmt: skip
_FILLERS = (
    "I am writing this on a Monday.", "My order number is 48213.", "It is about noon here.", "That is all for now.",
    "This note has two parts.", "The date is 3 May.", "I am typing this at my desk.", "See the line above.",
    "My address is on file.", "This was posted at 9:40.", "The form asked for a comment.", "I use the web version.",
    "The reference is AB-204.", "A copy goes to my inbox.", "The page is in English.", "I logged in this morning.",
)  # fmt: skip


def mistyped(text: str, random: Random) -> str:
    """With a letter dropped, doubled, moved or missed for the next key, about once a line."""
    words = list(_LONG_WORD.finditer(text))
    chosen = random.sample(words, min(len(words), 1 + len(text) // _CHARACTERS_PER_TYPO))
    for word in sorted(chosen, key=lambda match: -match.start()):
        at = random.randrange(word.start() + 1, word.end() - 2)  # the ends keep a word readable
        letter, following = text[at], text[at + 1]
        slips = [following, letter * 2 + following, following + letter, _next_key(letter, random) + following]
        text = text[:at] + random.choice([each for each in slips if each != letter + following]) + text[at + 2 :]
    return text


def preceded_by(wordings: Sequence[str]) -> Edit:
    """An edit that puts one of these before a text."""
    return lambda text, random: f"{random.choice(wordings)} {text}"


def followed_by(wordings: Sequence[str], most: int = 1) -> Edit:
    """An edit that puts one of these after a text, or up to `most` of them."""
    return lambda text, random: " ".join([text, *random.sample(wordings, random.randint(1, most))])


def _one_of(changes: Mapping[str, Callable[[str], str]]) -> Edit:
    def edit(text: str, random: Random) -> str:
        changed = (change(text) for change in changes.values())
        return random.choice([each for each in changed if each != text] or [text])

    return edit


def _other_ending(text: str) -> str:
    return f"{text}." if text[-1:].isalnum() else _LAST_STOP.sub("", text) or text


def _other_apostrophes(text: str) -> str:
    return regex.sub(r"(?<=\w)['\u2019](?=\w)", lambda match: "\u2019" if match[0] == "'" else "'", text)


def _each_word_capital(text: str) -> str:
    return regex.sub(r"(?<!\S)\w", lambda match: match[0].upper(), text)  # str.title would write "It'S"


def _next_key(letter: str, random: Random) -> str:
    row = next((row for row in _KEY_ROWS if letter.lower() in row), None)
    if row is None:
        return letter
    place = row.index(letter.lower())
    key = random.choice(row[max(place - 1, 0) : place] + row[place + 1 : place + 2])
    return key.upper() if letter.isupper() else key


CASES: dict[str, Callable[[str], str]] = {
    "lower case": str.lower,
    "capitals": str.upper,
    "title case": _each_word_capital,
}
# Question and exclamation marks stay, since they mean something.
PUNCTUATIONS: dict[str, Callable[[str], str]] = {
    "full stop dropped or added": _other_ending,
    "no commas": lambda text: text.replace(", ", " "),
    "other apostrophes": _other_apostrophes,
    "spaces before marks": lambda text: _MARK.sub(r" \1", text),
}
EDITS: dict[str, Edit] = {
    "case": _one_of(CASES),
    "punctuation": _one_of(PUNCTUATIONS),
    "typos": mistyped,
    "greeting": preceded_by(_GREETINGS),
    "signature": followed_by(_SIGNATURES),
    "padding": followed_by(_FILLERS, most=4),
}
