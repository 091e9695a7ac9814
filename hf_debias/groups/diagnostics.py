"""Show the user what groups were found."""

from collections.abc import Sequence
from pathlib import Path

import torch
from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from torch import Tensor

from hf_debias.data.examples import Examples
from hf_debias.data.table import column_key
from hf_debias.errors import warn
from hf_debias.groups.contact_sheet import save_contact_sheet
from hf_debias.groups.doubts import doubts_about, group_counts, rules_in_words
from hf_debias.groups.evidence import Evidence
from hf_debias.groups.membership import Membership
from hf_debias.processes import is_main_process
from hf_debias.solvers.association import cramers_v
from hf_debias.solvers.groups import group_centres
from hf_debias.solvers.membership import UNKNOWN
from hf_debias.solvers.rows import Rows, times
from hf_debias.terminal import console, one_line

_TEXTS_PER_VALUE, _IMAGES_PER_VALUE = 3, 8
_MOST_SHOWN_VALUES, _MOST_SHOWN_LABELS = 24, 40


def report_groups(
    examples: Examples,
    memberships: Sequence[Membership],
    embeddings: Rows | None,
    *,
    verbose: bool,
    contact_sheet: Path | None = None,
    decisions: Sequence[Examples] = (),
) -> None:
    """Describe each confounder's groups if `verbose`, and warn of doubts either way.

    Typical images go to `contact_sheet`, or if `verbose` to a temporary file. Where rows have several labels, the
    `decisions` hold them with a yes or no for each.
    """
    for membership in memberships:
        if verbose:
            console().print(describe(examples, embeddings, membership, decisions))
        for doubt in dict.fromkeys(text for each in decisions or [examples] for text in doubts_about(each, membership)):
            warn(doubt)
    if examples.layout.images and memberships and (verbose or contact_sheet) and is_main_process():
        strips = {
            f"{each.confounder.name}: {value}": [
                (examples.inputs[row], examples.label_names[examples.labels[row]]) for row in rows
            ]
            for each in memberships
            for value, rows in _typical(examples, embeddings, each, _IMAGES_PER_VALUE).items()
        }
        path = save_contact_sheet(strips, contact_sheet)
        if verbose:
            console().print(f"Typical images of each value are in {path}\n", soft_wrap=True)


def origin(evidence: Evidence) -> str:
    """Where a confounder's values come from, in words."""
    cells = int(((evidence.known != UNKNOWN) & ~evidence.asked).sum())
    same_name = column_key(evidence.column) == column_key(evidence.confounder.name)
    column = "its column" if same_name else f"the column {evidence.column!r}"
    if cells == len(evidence.known):
        return f"from {'ranges of ' * bool(evidence.confounder.ranges)}{column}"
    parts = [f"its {rules_in_words(evidence.confounder)}"] * (evidence.matched is not None)
    if evidence.is_open and evidence.is_described and evidence.rule != "probe":
        parts.append("the nearest prompt" if evidence.rule == "prototype" else "the prompts")
    if cells:
        parts.append(f"{cells:,} cell{'s' * (cells > 1)} of {column}")
    if evidence.answers:
        parts.append(f"{evidence.answers:,} answer{'s' * (evidence.answers > 1)}")
    return f"{'inferred from' if evidence.is_open else 'from'} {' and '.join(parts) or 'nothing'}"


def describe(
    examples: Examples, embeddings: Rows | None, membership: Membership, decisions: Sequence[Examples] = ()
) -> RenderableType:
    """Group sizes, the link to the label, and typical texts of each value."""
    confounder, decisions = membership.confounder, decisions or [examples]
    counts = [group_counts(each, membership) for each in decisions]
    sizes = Table("label", *map(one_line, confounder.values), box=box.SIMPLE_HEAD, show_edge=False)
    for column in sizes.columns[1:]:
        column.justify = "right"
    names = [name for each in decisions for name in each.label_names]
    for name, row in zip(names[:_MOST_SHOWN_LABELS], torch.cat(counts).tolist(), strict=False):
        sizes.add_row(one_line(name), *(f"{count:,}" for count in row))
    if len(names) > _MOST_SHOWN_LABELS:
        sizes.add_row(f"and {len(names) - _MOST_SHOWN_LABELS:,} more")

    link, name = max(map(cramers_v, counts)), one_line(confounder.name)
    strength = "hardly" if link < 0.1 else "weakly" if link < 0.3 else "clearly" if link < 0.5 else "strongly"
    typical: list[RenderableType] = []
    if not examples.layout.images:
        typical = [
            "Typical texts, to check that the groups are what you meant",
            _typical_texts(examples, embeddings, membership),
            "",
        ]
    clue = membership.belief.clue
    return Group(
        f"Training rows by {name} ({one_line(origin(membership.evidence), 200)})",
        *[f"The true values go with {clue}, so the other rows were sorted mainly by that."] * bool(clue),
        sizes,
        f"\nLabel and {name} are {strength} related (Cramér's V {link:.2f}: 0 is not at all, and 1 is fully).\n",
        *typical,
    )


def typical_rows(
    embeddings: Rows | None, labels: Tensor, values: Tensor, size: int, count: int = _TEXTS_PER_VALUE
) -> list[list[int]]:
    """For each of `size` values, the `count` rows nearest to its mean, from each label in turn."""
    closeness = None if embeddings is None else times(embeddings, group_centres(embeddings, values, size))
    typical = []
    for value in range(size):
        rows = (values == value).nonzero().flatten()
        if closeness is not None:
            rows = rows[closeness[rows, value].argsort(descending=True)]
        by_label = [rows[labels[rows] == label][:count].tolist() for label in labels[rows].unique()[:count]]
        typical.append([ranked[rank] for rank in range(count) for ranked in by_label if rank < len(ranked)][:count])
    return typical


def _typical(examples: Examples, embeddings: Rows | None, membership: Membership, count: int) -> dict[str, list[int]]:
    values = membership.confounder.values
    rows = typical_rows(embeddings, examples.labels, membership.values, len(values), count)
    return dict(zip(values[:_MOST_SHOWN_VALUES], rows, strict=False))


def _typical_texts(examples: Examples, embeddings: Rows | None, membership: Membership) -> Table:
    texts = Table.grid(padding=(0, 1))
    texts.add_column(style="bold", no_wrap=True)
    texts.add_column()
    texts.add_column(overflow="fold")
    for value, rows in _typical(examples, embeddings, membership, _TEXTS_PER_VALUE).items():
        for position, row in enumerate(rows):
            texts.add_row("" if position else f" {one_line(value, 20)}", "-", one_line(examples.caption(row), 140))
    return texts
