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

STATEMENTS = (
    "The parcel came on Tuesday, around ten.",
    "We took the train, then walked.",
    "It's a film about two farmers.",
    "The menu lists soup, bread and rice.",
    "I've read the first three chapters.",
    "The hotel is beside the station.",
    "They've moved the meeting to Thursday.",
    "The box has a cable, a plug and a lid.",
    "You'll see the results next week.",
    "Our table was near the window.",
    "The album has twelve tracks, I'm told.",
    "I changed my password this morning.",
    "In the end, we ordered pasta.",
    "That's the version from last year.",
    "The shop closes at six, I think.",
    "You've answered the other question.",
    "Yes, it's the same model.",
    "There's a lift, and a staircase.",
    "We're on the second floor.",
    "So far, I've used it twice.",
)
"""They pass no judgement, so no edit of their surface can cost them a word that decides their label."""

GREETINGS = ("Hi there,", "Hello everyone.")
SIGNATURES = ("With regards, Jamie Morgan", "Sent from my iPhone")
FILLERS = ("This is message number two.", "I keep a list of such things.", "The rest follows on another page.")
