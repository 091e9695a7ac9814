"""What was built, how far the confounders move its encoders, and what the prompts found in the images."""

from collections.abc import Sequence
from typing import Any

import torch
from rich import box
from rich.console import Group, RenderableType
from rich.table import Column, Table
from torch import Tensor, nn

from hf_debias.judging.candidates import BIASES_ONLY, NO_CHANGE
from hf_debias.terminal import one_line
from hf_debias.zeroshot.balancing import BLEND


def describe(record: dict[str, Any]) -> RenderableType:
    """A model's `fit_settings`, for the terminal."""
    images = f" and {record['images']:,} {record['supervision']}" if "images" in record else " alone"
    parts: list[RenderableType] = [f"Method: {record['method']}, from the prompts{images}"]
    for name, scores in record.get("attribute_bias", {}).items():
        figures = ", ".join(f"{role.replace('_', ' ')} {score:.2f}" for role, score in scores.items())
        parts.append(
            f"Attribute Bias Score of {one_line(name)}: {figures} (how far it moves the embeddings; lower is better)"
        )
    for name, counts in record.get("inferred_groups", {}).items():
        inferred = "both inferred" if record["supervision"] == "unlabeled images" else "the latter inferred"
        columns = [Column(one_line(value), justify="right") for value in next(iter(counts.values()))]
        table = Table("label", *columns, box=box.SIMPLE_HEAD, show_edge=False)
        for label, row in counts.items():
            table.add_row(one_line(label), *(f"{count:,}" for count in row.values()))
        parts += [f"\nImages by label and {one_line(name)} ({inferred})", table, ""]
    if race := record.get("race"):
        names = {
            NO_CHANGE: "the words alone",
            BIASES_ONLY: "the words with only their thresholds tuned",
            BLEND: "the blend",
        }
        figures = "; ".join(f"{names[name]} {each['worst_group']:.0%}" for name, each in race["figures"].items())
        if not race["too_few_rows"]:
            parts.append(f"Accuracy of the worst inferred group in cross-validation: {figures}.")
        parts.append(f"The model is {names[race['winner']]}.")
    return Group(*parts)


def attribute_bias_score(groups: Sequence[Sequence[Tensor]]) -> float:
    """Eq. 12-14, from the sentence embeddings [n, d] of each class under each confounder value. Lower is better.

    Embeddings count at unit length, so that encoders compare. Beyond two values, all their pairs are averaged.
    """
    shifts = [
        torch.pdist(torch.stack([nn.functional.normalize(rows, dim=-1).mean(0) for rows in values])).mean()
        for values in groups
    ]
    return float(torch.stack(shifts).mean())
