import pytest

from hf_debias.editing.swapping import TermFinder
from hf_debias.editing.terms import Kind, Term, parse_terms

PEOPLE = ["gay", "Muslims", "deaf people", "woman", "immigrants", "Asian", "Iraqi", "plumber"]
PLACES = ["France", "United States", "Netherlands", "Turkey", "US", "Iraq"]
AIRLINES = ["JetBlue", "Southwest", "United"]


def swapped(words, text, new):
    terms = parse_terms(words)
    offered = parse_terms([new], kind=terms[0].kind) if new else [Term("")]
    edited = TermFinder(terms).swap((text,), offered)
    return edited and edited[0]


@pytest.mark.parametrize(
    ("words", "text", "new", "expected"),
    [
        (PEOPLE, "I met a gay man.", "Asian", "I met an Asian man."),
        (PEOPLE, "An Iraqi cook came.", "tall", "A tall cook came."),
        (PEOPLE, "Muslims agree, says a Muslim.", "deaf", "Deaf people agree, says a deaf person."),
        (PEOPLE, "Muslims agree, says a Muslim.", "immigrant", "Immigrants agree, says an immigrant."),
        (PEOPLE, "WOMEN ARE GREAT", "Asian", "ASIANS ARE GREAT"),
        (PEOPLE, "two plumbers", "woman", "two women"),
        (PEOPLE, "An Asian woman came", "tall", "A tall person came"),
        (PEOPLE, "I met a gay man.", "immigrant", None),
        (PEOPLE, "An Asian cook came", "", "A cook came"),
        (PEOPLE, "Women agree", "", "People agree"),
        (PEOPLE, "gayly deafening", "tall", None),
        (PLACES, "The Netherlands won.", "Iraq", "Iraq won."),
        (PLACES, "France won.", "United States", "The United States won."),
        (PLACES, "A France fan", "Iraq", "An Iraq fan"),
        (PLACES, "i love france", "Iraq", "i love iraq"),
        (PLACES, "I love france", "Iraq", "I love iraq"),
        (["프랑스", "한국"], "프랑스는 좋다", "한국", "한국는 좋다"),
        (["İstanbul", "Graz"], "to İstanbul", "Graz", "to Graz"),
        (PLACES, "Give us turkey, Ann", "Iraq", None),
        (AIRLINES, "@SouthwestAir thanks", "United", "@United thanks"),
        (AIRLINES, "@united thanks", "", "thanks"),
        (["he", "she"], "She took her bag, and I saw her.", "he", "He took his bag, and I saw him."),
        (["中国", "法国"], "我爱中国的菜", "法国", "我爱法国的菜"),
        (["Sent from my iPhone"], "Fine. Sent from my  iPhone", "", "Fine."),
    ],
)
def test_a_swap_reads_naturally(words, text, new, expected):
    assert swapped(words, text, new) == expected


def test_different_terms_stay_different_and_a_pair_changes_alike():
    france, _, _, turkey, _, iraq = terms = parse_terms(PLACES)
    edited = TermFinder(terms).swap(("France beat Turkey.", "Turkey lost."), [iraq, france, turkey])
    assert edited == ("Iraq beat France.", "France lost.")


def test_a_template_takes_adjectives_and_nouns():
    deaf, woman = parse_terms(["deaf", "women"])
    template = "{many} met {one:artist}, who is {trait}."
    assert deaf.fill(template) == "Deaf people met a deaf artist, who is deaf."
    assert woman.fill(template) == "Women met a woman, who is a woman."


@pytest.mark.parametrize(
    ("words", "title", "kind"),
    [
        (["Jordan", "Emily", "Omar"], "", Kind.NAME),
        (["Jordan", "Peru", "Atlantis"], "", Kind.PLACE),
        (["Hmong", "Yoruba"], "ethnicity", Kind.PERSON),
        (["Lyon", "Graz"], "city", Kind.PLACE),
        (["white", "green", "blue", "red", "pink"], "colour", Kind.WORD),
    ],
)
def test_a_list_tells_the_kind_of_its_terms(words, title, kind):
    assert {term.kind for term in parse_terms(words, title)} == {kind}
