"""A metric's page in its Space. evaluate's own widget needs a Gradio that is long gone."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import evaluate

from hf_debias.scoring.scores import without_nan

_COLUMNS = ["predictions", "references", "groups"]


def launch(folder: Path, name: str, predictions: Sequence[str] = "11001011") -> None:
    """Serve an editable table with the result of the metric `name`, whose script and card are in `folder`."""
    import gradio

    example = [list(row) for row in zip(predictions, "11001100", "aaaabbbb", strict=True)]
    metric = evaluate.load(str(folder / f"{name}.py"))

    def compute(rows: list[list[Any]], pos_label: str) -> Any:
        rows = [row for row in rows if any(cell not in ("", None) for cell in row)]
        columns = {title: [row[index] for row in rows] for index, title in enumerate(_COLUMNS)}
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                result = metric.compute(**columns, pos_label=pos_label.strip() or None)
            except ValueError as error:
                result = {"error": str(error)}
        return without_nan(result | ({"warnings": [str(warning.message) for warning in caught]} if caught else {}))

    gradio.Interface(
        compute,
        [gradio.Dataframe(example, headers=_COLUMNS, type="array", label="Rows"), gradio.Textbox(label="pos_label")],
        gradio.JSON(label="Result"),
        article=(folder / "README.md").read_text(encoding="utf-8").split("---", 2)[-1],
        title=name,
        flagging_mode="never",
    ).launch()
