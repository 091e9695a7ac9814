"""Bytes to text."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TextIO

from hf_debias.data.chunks import refusing_damage
from hf_debias.data.paths import open_bytes
from hf_debias.errors import InputError, warn

_BLOCK = 1 << 16
_SAMPLE_BLOCK, _SAMPLE_BLOCKS = 256, 256
_LOST_WORD, _MOST_BROKEN = "\ufffd" * 3, 100
_OTHER_SCRIPT = re.compile(r"\b[^\W\da-zA-Z_]{2,}\b")  # accents alone make no word; Cyrillic or Greek, misread, do
_NOT_WESTERN = re.compile(  # a whole word of accented letters, or UTF-8's accents and quotes
    rb"(?<![A-Za-z\xc0-\xff])[\xc0-\xff]{3,}(?![A-Za-z\xc0-\xff])|\xc3[\xa0-\xbf]|\xe2\x80[\x80-\xbf]"
)
_FIX = "If it is in another encoding, save it as UTF-8, or name a table's with --encoding (encoding=)."


@contextmanager
def open_text(path: Path, encoding: str | None = None) -> Iterator[TextIO]:
    """Open a text file, as `as_text` reads it."""
    with open_bytes(path) as file, as_text(str(path), file, encoding) as text:
        yield text


@contextmanager
def as_text(name: str, file: BinaryIO, encoding: str | None) -> Iterator[TextIO]:
    """A file's text, with every line end as a line feed. `encoding` overrules the guess."""
    is_named = encoding is not None
    encoding = _guess(name, file) if encoding is None else encoding
    try:
        codec = codecs.lookup(encoding).name
        file.seek(0)
        text = io.TextIOWrapper(file, "utf-8-sig" if codec == "utf-8" else codec, errors="replace")
    except LookupError as error:
        raise InputError(f"{encoding!r} is not a known encoding. Give one such as utf-8, utf-16 or cp1252.") from error
    with text:
        with refusing_damage(f"{name} is not plain text", "Give it its right ending, or name its --encoding."):
            if "\0" in text.readline(200):  # further down, NULs are padding
                raise ValueError("it is binary, or UTF-16 without a byte order mark")
        if broken := _length(file, codec, "replace") - _length(file, codec, "ignore"):
            text.seek(0)
            _check_damage(name, text, codec, broken, is_named=is_named)
        text.seek(0)
        yield text


def _check_damage(name: str, text: TextIO, codec: str, broken: int, *, is_named: bool) -> None:
    """Characters are given up only if the user named the encoding, and few enough are broken for it to be right."""
    first, is_foreign = 0, False
    for number, line in enumerate(iter(partial(text.readline, _BLOCK), ""), 1):
        first, is_foreign = first or number * ("\ufffd" in line), is_foreign or _LOST_WORD in line
    places = f"{broken:,} broken character{'s' * (broken > 1)}"
    fault = f"{name} is not valid {codec.upper()}: it has {places}, from line {first:,}."
    if is_foreign or broken > _MOST_BROKEN:
        raise InputError(f"{fault} {_FIX}")
    if not is_named:
        raise InputError(f"{fault} Mend the file. For a table, --encoding {codec} (encoding=) reads each as U+FFFD.")
    warn(f"{fault} Each was read as U+FFFD.")


def _guess(name: str, file: BinaryIO) -> str:
    """The encoding of the first stretches that are not plain ASCII, which may come late in a large file."""
    blocks = iter(partial(file.read, _SAMPLE_BLOCK), b"")
    sample = b"".join(islice((block for block in blocks if not block.isascii()), _SAMPLE_BLOCKS))
    text = sample.decode(errors="replace")
    broken = len(text) - len(sample.decode(errors="ignore"))
    if 2 * broken <= _not_ascii(text):  # to a detector, one broken byte rules out UTF-8
        return "utf-8"
    import chardet

    guess = chardet.detect(sample, encoding_era=chardet.EncodingEra.MODERN_WEB)["encoding"] or "utf-8"
    if guess.lower() in ("utf-8", "utf-8-sig", "utf-16", "utf-32"):  # by a byte order mark; or it is no text at all
        return guess
    western = sample.decode("cp1252", "replace")
    is_western = sample.decode(guess, "replace") == western
    # Among English texts, a detector overlooks a column in another script.
    is_other_script = 2 * sum(map(len, _OTHER_SCRIPT.findall(western))) > _not_ascii(western)
    file.seek(0)  # a few such rows may follow many with curly quotes, which all the Windows encodings share
    if not is_western or is_other_script or any(map(_NOT_WESTERN.search, iter(partial(file.read, _BLOCK), b""))):
        likely = "cp1251" if is_western else guess
        raise InputError(
            f"{name} is neither UTF-8 nor Windows-1252. Save it as UTF-8, or name a table's encoding, such as "
            f"--encoding {likely} (encoding=)."
        )
    warn(f"{name} is not valid UTF-8, so it was read as Windows-1252. {_FIX}")
    return "cp1252"


def _not_ascii(text: str) -> int:
    return len(text) - len(text.encode("ascii", "ignore"))


def _length(file: BinaryIO, codec: str, errors: str) -> int:
    file.seek(0)
    return sum(map(len, codecs.iterdecode(iter(partial(file.read, _BLOCK), b""), codec, errors)))
