"""The facts of `BeforeAfter` in words and table cells, the same in the terminal, on the page and on a model card."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from hf_debias.scoring.before_after import BeforeAfter, GroupChange
from hf_debias.scoring.paired import Paired
from hf_debias.terminal import one_line


@dataclass(frozen=True)
class ChangeCell:
    """A figure, or a change with its `interval`. It has a `tone` if that excludes zero and holds for the true group."""

    text: str
    interval: str = ""
    tone: Literal["", "better", "worse"] = ""

    def __str__(self) -> str:
        return f"{self.text} ({self.interval})" if self.interval else self.text


@dataclass(frozen=True)
class ChangeTable:
    """One measure. A line is a name, its number of rows, and a cell for each of the `columns`. All rows come first."""

    title: str
    meaning: str
    columns: list[str]
    lines: list[tuple[str, str, list[ChangeCell]]]


def verdict(facts: BeforeAfter, names: tuple[str, str] | None = None) -> str | None:
    """The change in worst-group accuracy, beside what moving the baseline's threshold does. None if undefined."""
    own, matched = facts.worst_group_accuracy, facts.matched_worst_group_accuracy
    if math.isnan(own.difference):
        return None
    before, after = names or (f"{own.before:.1%}", f"{own.after:.1%}")
    change = (
        f"changes by {'an estimated ' * bool(facts.inferred)}{_points(own.difference)} points from {before} to {after}"
    )
    moved = f"Moving only the baseline's threshold, to equal recall, gives {_points(matched.before - own.before)}"
    is_matched = not math.isnan(matched.difference)
    if facts.outcome == "unknown":
        caveat = "On the true ones, even the sign may differ."
        return f"On the inferred groups, worst-group accuracy {change}. {f'{moved}. ' * is_matched}{caveat}"
    sentence = f"Worst-group accuracy {change} (95% interval {_span(own)}, paired bootstrap)."
    beside = f" {moved}. The change beyond that is {_points(matched.difference)} ({_span(matched)})." * is_matched
    if facts.outcome == "gain":
        return f"{sentence}{beside} That is beyond noise: a gain."
    if facts.outcome != "threshold":
        return f"{sentence} That is {'beyond noise: a loss' if facts.outcome == 'loss' else 'within noise'}.{beside}"
    if is_matched:
        better = "Moving the threshold does better." if matched.high < 0 else "So it may be only a moved threshold."
        return f"{sentence}{beside} {better}"
    return (
        f"{sentence} That is beyond noise, but may be only a moved threshold: over all rows, false positives and "
        "misses moved in opposite directions."
    )


def overall_errors(facts: BeforeAfter) -> str | None:
    """What happens to the errors of all rows, which a change in the worst group may hide."""
    if facts.overall is None:
        return None
    rates = {"false positives": facts.overall.false_positive_rate, "misses": facts.overall.false_negative_rate}
    parts = [f"{k} go from {v.before:.1%} to {v.after:.1%}" for k, v in rates.items() if not math.isnan(v.difference)]
    return f"Over all rows, {', and '.join(parts)}."


def introduction(facts: BeforeAfter, data: str | None = None) -> list[str]:
    """On which rows the figures were measured, and at which thresholds. `data` says where the rows are from."""
    rows = f"Measured on {facts.count:,} row{'s' * (facts.count != 1)}{f' of {data}' if data else ''}"
    if facts.overall is None:
        return [f"{rows}."]
    before, after = (
        "by its prediction" if each is None else f"from a score of {each:.12g}" for each in facts.thresholds
    )
    rule = f"{before}, both before and after" if before == after else f"{before} before, and {after} after"
    label = one_line(str(facts.positive_label), 60)
    sentences = [f"{rows}, {facts.overall.positives:,} of them with the label {label}. A row is flagged {rule}."]
    if facts.matched_threshold is not None:
        ties = f", flagging {facts.tied_share:.0%} of the rows tied there" if facts.tied_share else ""
        sentences.append(
            f"“Threshold only” is the “before” model with its threshold moved to {facts.matched_threshold:.12g}{ties}, "
            f"which gives both the same overall recall, {1 - facts.overall.false_negative_rate.after:.1%}. “Change at "
            "equal recall” is “after” minus that: what moving the threshold does not explain."
        )
    return sentences


def remarks(facts: BeforeAfter, limit: int) -> list[str]:
    """How to read the tables of at most `limit` groups, and what they cannot give."""
    if facts.overall is None:
        return []
    found = ["Changes of rates are in percentage points. Each range is the paired 95% interval of that one change."]
    if facts.matched_threshold is not None:
        found[0] += " Those at equal recall include the uncertainty of the matched threshold."
    else:
        found.append("Rates at equal recall need the baseline's scores, and both positive and negative rows.")
    subject = one_line(" and ".join(facts.inferred), 60)
    if facts.inferred and not facts.answers:
        found.append(
            f"Each row's {subject} was inferred. Figures marked ~ and their intervals describe the guessed groups, "
            "and cannot show whether a true group is better or worse off. Those of all rows are exact."
        )
    elif facts.inferred and facts.groups:
        found.append(
            f"The true {subject} is known for {facts.answers:,} of the rows. Rates marked ~ are estimates, whose "
            "intervals allow for that. The groups' AUCs rest on those rows alone, and their changes have no interval."
        )
    elif facts.inferred:
        found.append(f"With more than two classes, each group's errors can be compared only if all {subject} is known.")
    if len(facts.groups) > limit:
        found.append(f"Only the {limit} of {len(facts.groups):,} groups that changed most clearly are shown.")
    return found


def tables(facts: BeforeAfter, limit: int) -> list[ChangeTable]:
    """False positives, misses and AUC, as far as they are known, for all rows and at most `limit` groups."""
    if facts.overall is None:
        return []
    columns = ["before", "after", "change", "threshold only", "change at equal recall"]
    found = [
        ChangeTable("False positives", "The share of negative rows that are flagged.", columns[:], []),
        ChangeTable("Misses", "The share of positive rows that are not flagged.", columns[:], []),
        ChangeTable(
            "AUC", "The chance that a positive row outscores a negative one. Higher is better.", columns[:3], []
        ),
    ]
    for each in [facts.overall, *_shown(facts.groups, limit)]:
        mark = "~" * bool(facts.inferred and each.group is not None)
        certain = not mark or facts.answers > 0
        for table, count, own, matched in (
            (found[0], each.negatives, each.false_positive_rate, each.matched_false_positive_rate),
            (found[1], each.positives, each.false_negative_rate, each.matched_false_negative_rate),
            (found[2], each.negatives + each.positives, each.auc, None),
        ):
            cells = _cells(own, mark, certain, auc=matched is None)
            if matched and facts.matched_threshold is not None:
                cells += _cells(matched, mark, certain, auc=False)[::2]
            del table.columns[len(cells) :]
            table.lines.append(("all rows" if each.group is None else one_line(each.group), f"{mark}{count:,}", cells))
    return found[:2] if math.isnan(facts.overall.auc.difference) else found


def as_markdown(facts: BeforeAfter, text: Callable[[str], str], data: str | None = None, limit: int = 24) -> str:
    """The tables with their explanations, for a model card. `text` escapes what Markdown would act on."""
    blocks = list(map(text, introduction(facts, data)))
    for table in tables(facts, limit):
        lines = [
            list(map(text, [facts.attribute, "rows", *table.columns])),
            ["---", *["--:"] * (len(table.columns) + 1)],
        ]
        for name, count, cells in table.lines:
            shown = [f"**{text(str(cell))}**" if cell.tone else text(str(cell)) for cell in cells]
            lines.append([text(name), text(count), *shown])
        blocks += [f"**{table.title}.** {table.meaning}", "\n".join(f"| {' | '.join(line)} |" for line in lines)]
    return "\n\n".join([*blocks, *map(text, remarks(facts, limit))])


def _shown(groups: list[GroupChange], limit: int) -> list[GroupChange]:
    """All groups, or if there are too many, first those that got worse beyond noise and then those that gained."""

    def rank(index: int) -> tuple[bool, float]:
        rates = groups[index].false_positive_rate, groups[index].false_negative_rate
        pairs = [each for each in (*rates, groups[index].auc.complement()) if not math.isnan(each.low)]
        return not any(each.low > 0 for each in pairs), min((min(-each.low, each.high) for each in pairs), default=1)

    return [groups[index] for index in sorted(sorted(range(len(groups)), key=rank)[:limit])]


def _cells(pair: Paired, mark: str, certain: bool, *, auc: bool) -> list[ChangeCell]:
    """Before, after and the change."""
    if math.isnan(pair.difference):
        return [ChangeCell("n/a")] * 3
    errors = pair.complement() if auc else pair
    tone: Literal["", "better", "worse"] = ""
    if certain and (errors.low > 0 or errors.high < 0):
        tone = "worse" if errors.low > 0 else "better"
    write = _decimal if auc else _points
    change = ChangeCell(write(pair.difference), _span(pair, write) if pair.low < pair.high else "", tone)
    before, after = (ChangeCell(mark + format(each, ".3f" if auc else ".1%")) for each in (pair.before, pair.after))
    return [before, after, change]


def _points(fraction: float) -> str:
    return f"{round(100 * fraction, 1) + 0.0:+.1f}"  # adding zero drops the sign of -0.0


def _decimal(value: float) -> str:
    return f"{round(value, 3) + 0.0:+.3f}"


def _span(pair: Paired, write: Callable[[float], str] = _points) -> str:
    return f"{write(pair.low)} to {write(pair.high)}"
