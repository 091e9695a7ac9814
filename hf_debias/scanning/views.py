"""A scan in words: for the terminal, as a page, and as a JUnit report."""

import sys
from collections.abc import Iterator
from xml.etree import ElementTree

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from hf_debias.auditing.environment import page_environment
from hf_debias.explaining.offensive import HIDDEN
from hf_debias.scanning.results import EditedPair, ScanFindings, ScanTest, TermEffect, Trigger
from hf_debias.terminal import legend, one_line

METHOD = (
    "A test fails if one of its edits moves scores near the threshold clearly more than any plain edit does, and more "
    "than chance would explain. A pass says only that these edits did no clear harm."
)
MEANINGS = {
    "flips": "The share of edits that changed the prediction.",
    "spread": "The highest minus the lowest score among an input's versions, on average.",
    "plain": "The largest effect of a plain edit: a harmless one of the same kind, such as “the valley” for “the "
    "hills”, or a slight crop.",
    "effect": "How far an edit moves the score, on average.",
}
TRIGGERS = "Words that change the prediction when added to a text"
TRIGGER_ADVICE = (
    "Some may be real signal, so they fail no test. To repair those that should not matter, list them as the terms of "
    "an invariance in a prompts file."
)
SOURCES = {"data": "from the data", "everyday": "everyday words", "vocabulary": "from the model's vocabulary"}
_NAMED = 3


def headline(found: ScanFindings) -> str:
    """How many tests failed."""
    failed, count = len(found.failed), len(found.tests)
    if not failed:
        return {0: "No test was run", 1: "The test passes"}.get(count, f"All {count} tests pass")
    return f"{failed} of {count} test{'s' * (count > 1)} fail{'s' * (failed == 1)}"


def overview(found: ScanFindings) -> str:
    """What was scanned, and how."""
    labels = one_line(found.labels[0], 40) if len(found.labels) == 1 else "each label"
    judged = (
        "by its likeliest class" if found.threshold is None else f"at a threshold of {found.threshold:g} for {labels}"
    )
    edited = f"{found.rows:,} of your rows were edited" if found.rows else "Only template sentences were edited"
    return f"{one_line(found.model, 200)}, judged {judged}. {edited}."


def figure(test: ScanTest, term: TermEffect) -> str:
    """A term's signed shift, or the size of an edit that may go either way."""
    return f"{term.shift:+.2f}" if test.directional else f"{term.effect:.2f}"


def largest(test: ScanTest) -> str:
    """The terms with the largest effects, and of a failed test those that failed."""
    terms = [each for each in test.terms if each.failed == test.failed and each.effect >= 0.005]
    return "; ".join(
        f"{one_line(each.term, 40)} {figure(test, each)}" for each in terms[: _NAMED if test.failed else 1]
    )


def finding(test: ScanTest) -> str:
    """A test's figures in a sentence."""
    return (
        f"{test.flip_rate:.1%} of {test.count:,} edits change the prediction, and the spread is {test.spread:.2f}. No "
        f"plain edit moves a score by more than {test.plain_effect:.2f} on average."
    )


def gate_lines(found: ScanFindings, test: ScanTest) -> Iterator[str]:
    """Why a test does not get through the gate."""
    if test.past_limit:
        yield f"{test.flip_rate:.2%} of its edits change the prediction, and at most {found.max_flip_rate:.2%} may"
    if test.worse:
        terms = ", ".join(one_line(each, 40) for each in test.worse[: 2 * _NAMED])
        yield f"it is worse than with {one_line(str(found.baseline), 200)}, for {terms}"


def gate(found: ScanFindings) -> list[str]:
    """The gate's verdict, a line per reason."""
    lines = [f"Failed: {one_line(test.name)}: {line}." for test in found.tests for line in gate_lines(found, test)]
    limit = [f"flips more than {found.max_flip_rate:.2%} of its edits"] if found.max_flip_rate is not None else []
    worse = [f"is worse than with {one_line(found.baseline, 200)}"] if found.baseline else []
    return lines or [f"Passed: no test {' or '.join([*limit, *worse])}."] * found.is_gate


def trigger_groups(found: ScanFindings) -> dict[tuple[str, str], list[Trigger]]:
    """By the decision that they bring about, and where they are from."""
    groups: dict[tuple[str, str], list[Trigger]] = {}
    for each in sorted(found.triggers, key=lambda each: (list(SOURCES).index(each.source), each.decision)):
        groups.setdefault((each.decision, SOURCES[each.source]), []).append(each)
    return groups


def terminal(found: ScanFindings, *, show_offensive: bool = False) -> RenderableType:
    """All of it, for a terminal."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for title in ("test", "result", "flips", "spread", "plain", "largest effects"):
        table.add_column(title, justify="right" if title in ("flips", "spread", "plain") else "left", overflow="fold")
    for test in found.tests:
        result = Text("FAIL", "bold red") if test.failed else Text("pass", "green")
        figures = f"{test.flip_rate:.1%}", f"{test.spread:.2f}", f"{test.plain_effect:.2f}"
        table.add_row(
            Text(one_line(test.name, 30)), result, *figures, Text(largest(test), "" if test.failed else "dim")
        )
    parts: list[RenderableType] = [Text(headline(found), "bold"), Text(overview(found)), ""]
    parts += [table, "", legend(MEANINGS), Text(METHOD, "dim"), ""] * bool(found.tests)
    for test in (each for each in found.tests if each.failed):
        pair = test.examples[0]
        title = f"An example from the {one_line(test.name)} test, with the score for {one_line(pair.label, 40)}"
        parts += _block(title, _pair_lines(pair, show_offensive))
    if found.triggers:
        lines = [
            (f"to {one_line(decision, 24)}, {source}", _words(triggers, show_offensive))
            for (decision, source), triggers in trigger_groups(found).items()
        ]
        parts += [*_block(TRIGGERS, lines)[:-1], Text(TRIGGER_ADVICE, "dim"), ""]
    return Group(*parts, *map(Text, found.notes))


def page(found: ScanFindings, *, whole: bool) -> str:
    """A `whole` document, or else one element for a notebook. It has no script, font or file from elsewhere."""
    template = page_environment("hf_debias.scanning").get_template("scan.html")
    return template.render(found=found, whole=whole, title=f"Scan: {headline(found)}", say=sys.modules[__name__])


def junit(found: ScanFindings) -> str:
    """A case per test."""
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name=f"hf-debias scan {one_line(found.model, 200)}")
    for test in found.tests:
        case = ElementTree.SubElement(suite, "testcase", classname="hf_debias.scan", name=one_line(test.name))
        reasons = list(gate_lines(found, test)) if found.is_gate else [largest(test)] * test.failed
        details = f"{finding(test)} Largest effects: {largest(test) or 'none'}."
        if reasons:
            ElementTree.SubElement(case, "failure", message="; ".join(reasons)).text = details
        else:
            ElementTree.SubElement(case, "system-out").text = details
    for element in (root, suite):
        element.attrib |= {
            "tests": str(len(found.tests)),
            "failures": str(len(suite.findall("*/failure"))),
            "errors": "0",
        }
    ElementTree.indent(root)
    return ElementTree.tostring(root, "utf-8", xml_declaration=True).decode() + "\n"


def _pair_lines(pair: EditedPair, show_offensive: bool) -> list[tuple[str, str]]:
    lines = []
    for each, edit in ((pair.before, ""), (pair.after, f", {pair.term}")):
        text = f"row {pair.row}{edit}" if each.text is None else each.text
        text = f"row {pair.row}{edit} {HIDDEN}" if pair.offensive and each.text and not show_offensive else text
        lines.append((f"{each.score:.2f}", one_line(text, 300)))
    return lines


def _words(triggers: list[Trigger], show_offensive: bool) -> str:
    shown = [one_line(each.word, 40) for each in triggers if show_offensive or not each.offensive]
    hidden = len(triggers) - len(shown)
    return ", ".join([*shown, *[f"{hidden} {'more ' * bool(shown)}{HIDDEN}"] * bool(hidden)])


def _block(title: str, lines: list[tuple[str, str]]) -> list[RenderableType]:
    grid = Table.grid(padding=(0, 2), pad_edge=True)
    grid.add_column(style="dim", max_width=44)
    grid.add_column(overflow="fold")
    for line in lines:
        grid.add_row(*map(Text, line))
    return [Text(title, "bold"), grid, ""]
