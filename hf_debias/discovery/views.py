"""Findings in words: for the terminal, for the comments of a prompts file, and as a page in the look of an audit's."""

import sys
from collections.abc import Callable, Iterable, Iterator

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from hf_debias.auditing.environment import page_environment
from hf_debias.discovery.partitions import LEAST_AGREEMENT
from hf_debias.discovery.results import ErrorRate, Findings, Shortcut, ShortcutSide, Slice, SliceMistake, Swap, Tally
from hf_debias.discovery.slices.search import FALSE_DISCOVERY_RATE
from hf_debias.explaining.offensive import HIDDEN, is_offensive
from hf_debias.terminal import one_line

METHOD = (
    "Each numbered finding is a slice: a set of similar rows with more mistakes than the rest. Slices were found on "
    f"half of the rows and confirmed on the other half, at a false discovery rate of {FALSE_DISCOVERY_RATE:.0%}. “The "
    "rest” are the other rows, weighted to have the slice's mix of labels. Ranges are 95% intervals."
)
SWAPS = "Predictions that flip when words are swapped"
_SHOWN_LABELS = 6


def overview(found: Findings) -> str:
    """What the list is. For a model, how it does overall."""
    if found.overall is None:
        return (
            f"Candidate shortcuts in {found.count:,} rows, the likeliest first. Cramér's V says how strongly each "
            "goes with the label: 0 is not at all, and 1 is fully."
        )
    start = f"{one_line(str(found.model), 200)} gets {found.overall.accuracy:.1%} of {found.count:,} rows right"
    if found.pos_label is not None:
        errors = " and ".join(
            f"{each.rate:.1%} {name} ({each.errors:,} of {each.count:,})" for name, each in rates(found)
        )
        judged = "For" if found.threshold is None else f"At a threshold of {found.threshold:g} for"
        return f"{start}. {judged} the label {_label(found.pos_label)}, it has {errors}."
    hardest = sorted(found.labels, key=lambda name: found.labels[name].accuracy)[:_SHOWN_LABELS]
    return f"{start}: {', '.join(f'{found.labels[name].accuracy:.1%} of label {_label(name)}' for name in hardest)}."


def caution(found: Findings) -> str:
    """What the findings cannot say."""
    if found.model is None:
        return (
            "Only a person can tell a shortcut from the real signal: both go with the label. Read the candidates, and "
            "use only those that should have no bearing on it."
        )
    return (
        "Only a person can tell a shortcut from rows that are simply hard. Repair only for what should have no "
        "bearing on the label."
    )


def nothing(found: Findings) -> str:
    """What it means to have found nothing."""
    if found.model is None:
        return (
            "Found nothing: no style, topic, setting or set of words goes with the label more than chance would "
            "explain. A subtle shortcut, or one that goes with the label in every row, can still be there."
        )
    return (
        "Found no slice: within each label, chance would explain where the mistakes fall. A slice with few rows here "
        "can still fail, and rows that the model was trained on hide its failures."
    )


def heading(candidate: Shortcut) -> str:
    """A candidate's name, kind and strength."""
    kind = "a setting or style" if any(side.images for side in candidate.sides) else "a style or topic"
    kind = {"keywords": "a set of words", "range": "a range of numbers"}.get(candidate.kind, kind)
    return f"{candidate.name}: {kind}, Cramér's V {candidate.association:.2f}"


def shares(side: ShortcutSide) -> str:
    """A side's rows, and how they fall across the labels."""
    total = sum(side.counts.values())
    labels = list(side.counts) if total else []
    if len(labels) > _SHOWN_LABELS:
        labels = sorted(labels, key=lambda label: -side.counts[label])[:_SHOWN_LABELS]
    return f"{total:,}: " + ", ".join(f"{side.counts[name] / total:.0%} label {_label(name)}" for name in labels)


def rates(found: Findings | Slice) -> list[tuple[str, ErrorRate]]:
    """The kinds of error that it has, by name."""
    return [
        (name, each) for name, each in (("false positives", found.false_positives), ("misses", found.misses)) if each
    ]


def mistake_kind(mistake: SliceMistake, found: Findings) -> str:
    """What a mistake is called."""
    return "mistake" if found.pos_label is None else "miss" if mistake.label == found.pos_label else "false positive"


def confirmation(found: Slice) -> str:
    """The figures of the second half, which the search cannot have flattered."""
    half = found.confirmation
    p_value = "p < 0.001" if half.p_value < 0.001 else f"p = {half.p_value:.3f}"
    return f"on rows held out from the search, {half.accuracy:.1%} right against {half.rest.accuracy:.1%}, {p_value}"


def prompts(found: Slice) -> str:
    """How well a prompts file can stand for it."""
    if found.candidate is None:
        return "none could be written for this slice"
    if found.agreement >= LEAST_AGREEMENT:
        return f"named {found.candidate.name} in the prompts file"
    return (
        f"named {found.candidate.name} in the prompts file, but they find only {found.agreement:.0%} of the rows on "
        "one side, in or out of the slice. Write your own"
    )


def flips(swap: Swap) -> str:
    """How many predictions a swap changed."""
    return f"{swap.flipped:,} of {swap.count:,} flip"


def comments(found: Findings, candidate: Shortcut) -> list[str]:
    """What a prompts file says above a candidate. It quotes no row."""
    for rank, each in enumerate(found.slices, 1):
        if each.candidate is candidate:
            lines = [f"  {title}: {line}" for title, line in [*_figures(each), ("prompts", prompts(each))]]
            return [one_line(f"Slice {rank}: {each.name}", 400), *lines]
    sides = [f"{side.name}: " + "; ".join(" ".join(line) for line in _side_lines(side)) for side in candidate.sides]
    return [heading(candidate), *(f"  {one_line(side, 400)}" for side in sides)]


def terminal(found: Findings, *, show_offensive: bool = False) -> RenderableType:
    """All of it, for a terminal."""

    def quote(text: str, *labels: str) -> str:
        return HIDDEN if is_offensive(text, *labels) and not show_offensive else text

    blocks = [
        _block(f"{rank}. {each.name}", _slice_lines(each, found, quote)) for rank, each in enumerate(found.slices, 1)
    ]
    if found.model is None:
        blocks = [_block(heading(each), _shortcut_lines(each, quote)) for each in found.candidates]
    start = [f"{overview(found)}\n"] if blocks or found.model else []
    swaps = [_block(SWAPS, _swap_lines(found.swaps, quote))] if found.swaps else []
    advice = [*([METHOD] if found.slices else []), caution(found)] if blocks else []
    return Group(*start, *(blocks or [f"{nothing(found)}\n"]), *swaps, *found.notes, *advice)


def page(found: Findings, *, whole: bool) -> str:
    """A `whole` document, or else one element for a notebook. It has no script, font or file from elsewhere."""
    template = page_environment("hf_debias.discovery").get_template("discovery.html")
    title = "Candidate shortcuts" if found.model is None else "Where the model fails"
    return template.render(found=found, whole=whole, title=title, say=sys.modules[__name__])


def _label(name: str | None) -> str:
    return one_line(str(name), 30)


def _figures(found: Slice) -> Iterator[tuple[str, str]]:
    def estimate(value: float, bounds: Tally | ErrorRate) -> str:
        return f"{value:.1%} ({100 * bounds.low:.1f} to {100 * bounds.high:.1f})" if bounds.count else "unknown"

    for name, each in rates(found):
        rest = f", and {estimate(each.rest.rate, each.rest)} on the rest" if each.rest else ""
        yield name, f"{estimate(each.rate, each)} on {each.count:,} rows{rest}"
    own, others = (estimate(each.accuracy, each) for each in (found, found.rest))
    yield "accuracy", f"{own} on {found.count:,} rows, and {others} on the rest"


def _slice_lines(found: Slice, findings: Findings, quote: Callable[..., str]) -> Iterator[tuple[str, str]]:
    yield from _figures(found)
    yield "confirmed", confirmation(found)
    for part in found.parts[:_SHOWN_LABELS] if len(found.parts) > 1 and not rates(found) else []:
        rest = f", and {part.rest.accuracy:.1%} on the rest" if part.rest.count else ""
        yield "label", f"{_label(part.label)}: {part.accuracy:.1%} on {part.count:,} rows{rest}"
    yield from (("similar to", name) for name in found.also)
    for each in found.examples[:2]:
        text = quote(each.text, each.label, each.prediction) if each.image is None else each.text
        yield mistake_kind(each, findings), one_line(f"labelled {each.label}, predicted {each.prediction}: {text}", 150)
    yield "prompts", prompts(found)


def _side_lines(side: ShortcutSide) -> list[tuple[str, str]]:
    lines = [("rows", shares(side)), ("meaning", side.description), ("words", ", ".join(side.words))]
    return [(title, one_line(line, 300)) for title, line in lines if line]


def _shortcut_lines(candidate: Shortcut, quote: Callable[..., str]) -> Iterator[tuple[str, str, str]]:
    for side in candidate.sides:
        texts = [] if side.images else [("text", one_line(quote(text), 100)) for text in side.examples[:2]]
        for number, (title, line) in enumerate([*_side_lines(side), *texts]):
            yield "" if number else one_line(side.name, 24 if side.images else 16), title, line


def _swap_lines(swaps: list[Swap], quote: Callable[..., str]) -> Iterator[tuple[str, str]]:
    for swap in swaps:
        yield flips(swap), one_line(swap.name, 200)
        if example := swap.example:
            for label, text in (("from", "before"), ("to", "after")):
                yield "", one_line(f"{example[label]}: {quote(example[text], example['from'], example['to'])}", 100)


def _block(title: str, lines: Iterable[tuple[str, ...]]) -> RenderableType:
    """A heading over a grid, whose last column is text and whose others name it."""
    rows, grid = list(lines), Table.grid(padding=(0, 2), pad_edge=True)
    for style in ("bold", "dim")[3 - len(rows[0]) :]:
        grid.add_column(style=style, no_wrap=True)
    grid.add_column(overflow="fold")
    for row in rows:
        grid.add_row(*(Text(one_line(cell, 400)) for cell in row))
    return Group(Text(one_line(title, 400), "bold"), grid, "")
