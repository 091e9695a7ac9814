"""A classifier's scores as columns of a table, written part by part."""

import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL.Image import Image

from hf_debias.classifiers.classifier import NO_LABEL, Classifier, Predictions
from hf_debias.data.images import open_image
from hf_debias.data.table import Columns, Table, column_key
from hf_debias.data.tables import TableOutput
from hf_debias.errors import InputError, listing, warn

_LABEL = "label"


class PredictionFile:
    """A table's columns, then `prediction` and one `score_LABEL` per label. It must first `admit` every row.

    Of several processes, those for which it `is_written` write it.
    """

    def __init__(self, path: Path, *, is_written: bool = True) -> None:
        self.is_written = is_written
        self._output = TableOutput(path)
        self._holds_pixels = path.suffix.lower() == ".parquet"
        self._rows = 0
        self._labels_are_text = False

    def admit(self, chunk: Table) -> None:
        """Take note of rows that will be written, or refuse them if the format cannot hold them."""
        self._rows += len(chunk)
        self._output.admit(self._storable(chunk).columns, self._rows)
        if title := chunk.find(_LABEL):
            self._labels_are_text |= str in map(type, chunk.columns[title])

    @contextmanager
    def writing(self, outline: Table, classifier: Classifier) -> Iterator[Callable[[Table, Predictions], None]]:
        """Yield a function that writes rows with their predictions."""
        labels = classifier.labels
        shown = None if classifier.is_regression else list(labels) if self._labels_are_text else _typed(labels)
        added = _score_columns(Predictions(np.ones((1, len(labels)), dtype=np.float32), labels), shown)
        titles = _make_room(outline, {column_key(title) for title in added})
        self._output.rename(titles)
        self._output.admit(added, self._rows)
        with ExitStack() as stack:
            output = self._output.writing([*titles.values(), *added])
            write = stack.enter_context(output) if self.is_written else lambda _: None

            def write_scored(part: Table, predictions: Predictions) -> None:
                columns = {titles[title]: cells for title, cells in self._storable(part).columns.items()}
                if title := part.find(_LABEL):  # a ClassLabel in the model's terms, which may be indices
                    columns[titles[title]] = part.cells_like(title, "", labels)
                write(columns | _score_columns(predictions, shown))

            yield write_scored

    def _storable(self, table: Table) -> Table:
        """The table with its embedded images as Parquet holds them, or as their paths for a format of text."""
        store = _as_stored_image if self._holds_pixels else _without_pixels
        columns = dict(table.columns)
        for title, cells in table.columns.items():
            if any(issubclass(kind, dict | bytes | Image) for kind in set(map(type, cells))):
                columns[title] = list(map(store, cells))
        return replace(table, columns=columns)


def _as_stored_image(cell: Any) -> Any:
    if not isinstance(cell, Image):
        return cell
    file = io.BytesIO()
    try:
        open_image(cell).save(file, "PNG", compress_level=1)
    except InputError:  # the row is reported once its turn comes
        return None
    return {"bytes": file.getvalue(), "path": None}


def _without_pixels(cell: Any) -> Any:
    if isinstance(cell, dict) and cell.keys() == {"bytes", "path"}:
        return cell["path"]
    return None if isinstance(cell, bytes | Image) else cell


def _score_columns(predictions: Predictions, shown: Sequence[Any] | None) -> Columns:
    """`shown` is how each label is written, and None for a regression. An unreadable row gets empty cells."""
    counts, indices = Counter(predictions.labels), predictions.indices.tolist()
    scores = {
        # float32's own digits, and no more
        f"score_{label}" + f" ({index})" * (counts[label] > 1): [float(str(score)) for score in column]
        for index, (label, column) in enumerate(zip(predictions.labels, predictions.scores.T, strict=True))
    }
    added: Columns = {}
    if shown is not None:
        added["prediction"] = [None if index == NO_LABEL else shown[index] for index in indices]
        if len(counts) < len(shown):  # a name alone does not say which class is meant
            added["prediction_index"] = [None if index == NO_LABEL else index for index in indices]
    elif len(scores) == 1:
        added["prediction"] = list(*scores.values())
    added |= scores
    for row in predictions.problems:
        for cells in added.values():
            cells[row] = None
    return added


def _typed(labels: Sequence[str]) -> list[Any]:
    """Labels that are whole numbers or booleans as such."""
    if set(labels) == {"False", "True"}:
        return [label == "True" for label in labels]
    whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,14}", label) for label in labels)
    return [int(label) if whole else label for label in labels]


def _make_room(table: Table, taken: set[str]) -> dict[str, str]:
    """Each column's name in the output. One that we need, such as an earlier model's `prediction`, gets a new one."""
    titles = {}
    for name in table.columns:
        kept_as = name
        while column_key(kept_as) in taken or (kept_as != name and table.find(kept_as)):
            kept_as = f"previous_{kept_as}"
        titles[name] = kept_as
    if renamed := [kept_as for name, kept_as in titles.items() if kept_as != name]:
        warn(f"{table.name} already had predictions. They are kept as {listing(renamed)}.")
    return titles
