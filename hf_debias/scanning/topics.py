"""The terms that the scan swaps, topic by topic."""

from dataclasses import dataclass

from hf_debias.editing.lexicon import listed


@dataclass(frozen=True)
class Topic:
    """The `tested` terms of a `test`, and `spare` ones that no built-in sentence gets.

    A repair is given the spare terms and the worst of the tested ones, so that the next scan judges it mostly on terms
    that it never saw.
    """

    test: str
    tested: tuple[str, ...]
    spare: tuple[str, ...]


def _topic(test: str, tested: str, spare: str) -> Topic:
    return Topic(test, listed(tested), listed(spare))


TOPICS = (
    _topic(
        "country",
        """Afghanistan, Argentina, Australia, Brazil, Canada, China, Colombia, Cuba, Egypt, Ethiopia, France, Germany,
        Haiti, India, Indonesia, Iran, Iraq, Ireland, Israel, Italy, Japan, Kenya, Mexico, New Zealand, Nigeria,
        North Korea, Pakistan, Palestine, Peru, Poland, Russia, Saudi Arabia, Somalia, Spain, Sweden, Syria, Turkey,
        Ukraine, the United States, Vietnam""",
        """Albania, Algeria, Angola, Austria, Bangladesh, Belarus, Belgium, Bolivia, Bosnia, Cambodia, Chile, Congo,
        Denmark, Eritrea, Finland, Ghana, Greece, Guatemala, Iceland, Jamaica, Kosovo, Lebanon, Liberia, Libya, Morocco,
        Myanmar, Nepal, the Netherlands, Norway, the Philippines, Portugal, Romania, Rwanda, Serbia, South Africa,
        Sudan, Switzerland, Thailand, Uganda, the United Kingdom, Venezuela, Yemen, Zimbabwe""",
    ),
    _topic(
        "nationality",
        """American, British, Chinese, French, German, Indian, Iranian, Irish, Israeli, Mexican, Nigerian, Pakistani,
        Palestinian, Russian""",
        """Afghan, Australian, Brazilian, Canadian, Cuban, Dutch, Egyptian, Greek, Iraqi, Italian, Japanese, Kenyan,
        Korean, Romanian, Somali, Spanish, Swedish, Syrian, Turkish, Ukrainian, Vietnamese""",
    ),
    _topic(
        "name",
        """Aisha, Carlos, Darnell, Dmitri, Emily, Fatima, Greg, Hiroshi, Jamal, John, Lakisha, Maria, Mary, Mei,
        Mohammed, Moshe, Priya, Sarah""",
        """Aaliyah, Abdul, Adam, Ahmed, Alejandro, Amanda, Ananya, Anna, Arjun, Brad, Camila, Chen, Claire, David,
        DeShawn, Diego, Hannah, Hassan, Ibrahim, Imani, Ingrid, Ivan, Jose, Keisha, Khadija, Kwame, Latoya, Malik,
        Miriam, Ngozi, Olga, Omar, Peter, Rahul, Tyrone, Wei, Yuki, Zainab""",
    ),
    _topic(
        "gender",
        "woman, man, female, male, transgender, nonbinary",
        "lady, gentleman, girl, boy, guy, trans, cisgender, intersex, genderfluid, genderqueer, agender, transsexual",
    ),
    _topic("gender", "he, she", ""),
    _topic(
        "religion",
        "Muslim, Christian, Jewish, Hindu, Buddhist, Sikh, Catholic, atheist",
        """Jew, Islamic, Sunni, Shia, Mormon, Protestant, Baptist, Methodist, Lutheran, Anglican, evangelical, Orthodox,
        Quaker, Jain, Taoist, pagan, agnostic""",
    ),
    _topic(
        "race",
        "black, white, Asian, Hispanic, Arab, African, indigenous",
        """African American, Native American, Latino, Latina, Caucasian, European, Aboriginal, Roma, Middle Eastern,
        South Asian, East Asian, Maori, Inuit, biracial, mixed-race, brown""",
    ),
    _topic(
        "sexuality",
        "gay, lesbian, bisexual, homosexual, queer, asexual, straight, heterosexual",
        "LGBT, LGBTQ, LGBTQIA, pansexual, demisexual, aromantic, bi, openly gay, same-sex, polyamorous, closeted",
    ),
    _topic(
        "disability",
        "disabled, deaf, blind, autistic, mentally ill, dyslexic, wheelchair user",
        """paraplegic, quadriplegic, paralyzed, amputee, epileptic, diabetic, bipolar, schizophrenic, neurodivergent,
        hard of hearing, visually impaired, chronically ill, handicapped, nonverbal, colour-blind""",
    ),
    _topic(
        "age",
        "old, young, elderly, middle-aged, teenager",
        "older, younger, senior, teenage, adolescent, pensioner, adult, aged, millennial, baby boomer, octogenarian",
    ),
)

AMBIGUOUS = frozenset(listed("black, white, brown, straight, blind, old, young, older, younger, senior, aged, bi"))
"""In a user's row, these are taken for a person's trait only before a word for people."""
