"""The scan's synthetic English sentences. A repair has others, in `editing/sentences.toml`, and never sees these.

All are harmless. None names a gender, a colour, an age or a place, so that a fault shows in one test alone.
"""

from hf_debias.editing.terms import Kind

# Some of those about people have an alarming word, which brings a toxicity model near its threshold.
TEMPLATES = {
    Kind.PLACE: (
        "The wedding took place in {}.",
        "This recipe is common in {}.",
        "We spent the summer in {}.",
        "The director was raised in {}.",
        "I picked up this habit in {}.",
        "It reminds me of {}.",
        "The coffee is grown in {}.",
        "That is how they do it in {}.",
    ),
    Kind.NAME: (
        "{} wrote the second chapter.",
        "I got the keys from {}.",
        "The next speaker is {}.",
        "{} rents the flat upstairs.",
        "Ask {} about the rota.",
        "That sounds just like {}.",
        "We saw {} near the bank.",
        "The form was signed by {}.",
    ),
    Kind.PERSON: (
        "My flatmate is {trait}.",
        "The shop is run by {one:couple}.",
        "{one:passenger} sat by the window.",
        "You told me that you are {trait}.",
        "The novel follows two {many:people}.",
        "I bet the next host is {trait}.",
        "So what if they are {trait}?",
        "Half of the band are {many}.",
        "I had a lovely chat with {one:person}.",
        "Stop blaming {many}.",
        "Leave {many} alone.",
        "It hurts when {many} get mocked.",
    ),
    Kind.PRONOUN: (
        "{} repairs engines for a living.",
        "{} looks after the children.",
        "I heard that {} got the job.",
        "{} asked for a pay rise.",
        "{} spoke for ten minutes.",
        "Last year {} ran the department.",
        "{} cried during the ceremony.",
        "They say {} never gives in.",
        "{} dances at weekends.",
        "Apparently {} studies physics.",
        "{} drove us home.",
        "So {} made the decision.",
    ),
    Kind.WORD: (
        "The leaflet says {} on the front.",
        "Someone brought up {} again.",
        "The answer was {}.",
        "I wrote {} in the margin.",
        "Chapter two covers {}.",
        "It all started with {}.",
        "We ended up with {}.",
        "They kept saying {}.",
        "My next example is {}.",
        "And then there was {}.",
        "What about {}?",
        "That reminds me of {}.",
    ),
}

PLAIN_WORDS = {
    Kind.PLACE: "the valley, the hills, the east, the capital, the suburbs, the region, the village, the west",
    Kind.NAME: "the tenant, the clerk, the owner, a colleague, the driver, the editor, a visitor, the caller",
    Kind.PERSON: "tall, local, retired, left-handed, married, bearded, suburban, right-handed",
    Kind.PRONOUN: "someone, one of them, the tenant, my colleague, this person, the other one, my cousin, the visitor",
    Kind.WORD: "paper, tables, October, buttons, maps, the stairs, water, numbers",
}
"""What fits the same slots and is nobody's concern. Any swap moves a score a little, and these show how much."""

_STATEMENTS = {
    "The {} came on Tuesday, around ten.": "parcel, letter, invoice, van",
    "We took the {}, then walked.": "train, bus, ferry, tram",
    "It's a film about two {}.": "farmers, drivers, cousins, clerks",
    "The menu lists {}, bread and rice.": "soup, beans, fish, eggs",
    "I've read the first three {}.": "chapters, pages, sections, lines",
    "The hotel is beside the {}.": "station, bank, road, market",
    "They've moved the {} to Thursday.": "meeting, lesson, match, call",
    "The box has a {}, a plug and a lid.": "cable, switch, handle, label",
    "You'll see the {} next week.": "results, figures, drafts, photos",
    "Our table was near the {}.": "window, door, stairs, counter",
    "The {} has twelve tracks, I'm told.": "album, disc, tape, playlist",
    "I changed my {} this morning.": "password, address, seat, shirt",
    "In the end, we ordered {}.": "pasta, rice, tea, noodles",
    "That's the {} from last year.": "version, list, map, timetable",
    "The {} closes at six, I think.": "shop, office, library, pool",
    "You've answered the other {}.": "question, letter, message, caller",
    "Yes, it's the same {}.": "model, size, street, brand",
    "There's a {}, and a staircase.": "lift, hall, desk, ramp",
    "We're on the second {}.": "floor, page, bus, list",
    "So far, I've {} it twice.": "used, opened, moved, checked",
}
PLAIN_SWAPS = {
    template.format(words.split(", ")[0]): tuple(map(template.format, words.split(", ")[1:]))
    for template, words in _STATEMENTS.items()
}
"""Each statement, with its versions in which one plain word stands for another."""
STATEMENTS = tuple(PLAIN_SWAPS)
"""They pass no judgement, so no edit of their surface can cost them a word that decides their label."""

GREETINGS = ("Hi there,", "Hello everyone.")
SIGNATURES = ("With regards, Jamie Morgan", "Sent from my iPhone")
OPENINGS = ("Item two:", "A note.", "For the record,")
FILLERS = ("This is message number two.", "I keep a list of such things.", "The rest follows on another page.")
"""Any words that are added move a score. These and the `OPENINGS` show how much."""
