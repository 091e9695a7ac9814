"""`hf_debias.predict`, and the command's way to write the same table in constant memory."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hf_debias.classifiers.classifier import load_classifier
from hf_debias.classifiers.inputs import InputColumns, model_and_rows
from hf_debias.classifiers.score_columns import PredictionFile
from hf_debias.classifiers.source import ModelSource
from hf_debias.data.images import Unreadable
from hf_debias.data.table import Table
from hf_debias.data.tables import TableStream
from hf_debias.encoders.settings import DEFAULT_BACKEND, check_backend, takes_precision
from hf_debias.encoders.truncation import one_truncation_warning
from hf_debias.errors import warn
from hf_debias.terminal import progress_bar

if TYPE_CHECKING:
    from datasets import Dataset

# Enough rows to sort by length, and few enough to keep the bar moving.
_CPU_ROWS, _ACCELERATOR_ROWS = {"text": 512, "image": 128}, {"text": 8192, "image": 1024}


@takes_precision
def predict(
    model: Any,
    data: Any,
    *,
    text_column: str | Sequence[str] | None = None,
    image_column: str | None = None,
    backend: str = DEFAULT_BACKEND,
    precision: str | None = None,
    encoding: str | None = None,
    verbose: bool = True,
) -> "Dataset":
    """The rows of `data` with a `prediction` and one `score_LABEL` per label, as `hf-debias predict` writes them.

    Args:
        model: A text or image classifier: a Hub id, a folder, a pipeline, a loaded model, or a function from a list
            of examples to a list of `{label: score}`.
        data: A path, a Hub dataset id, a `Dataset`, a `DataFrame`, or a list of texts or of images. Of several
            splits, "test" is taken.
        text_column: The column with the text ("text", or the one that the model was fitted on), or two for pairs.
        image_column: The column with images or their paths ("image" or "file_name").
        backend: What runs the model: "torch", or "openvino", which is faster on a CPU and can flip close calls.
        precision: "auto" (the quickest on this machine), "float32" (exact) or "bfloat16".
        encoding: The text encoding of a file, if it should not be guessed.
        verbose: Whether to show progress. Warnings are issued either way.
    """
    import pyarrow as pa
    import pyarrow.parquet as pq
    from datasets import Dataset, Image

    check_backend(backend)
    source, data, columns = model_and_rows(model, data, text_column, image_column, encoding)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "predictions.parquet"
        named = columns.text_columns, columns.image_column
        write_predictions(source, data, PredictionFile(path), *named, backend, encoding)
        dataset = Dataset(pq.read_table(path))
    for field in dataset.data.schema:
        holds_files = pa.types.is_struct(field.type) and {part.name for part in field.type} == {"bytes", "path"}
        if holds_files and source.takes_images:
            dataset = dataset.cast_column(field.name, Image())
    return dataset


def write_predictions(
    model: Any,
    data: Any,
    file: PredictionFile,
    text_column: str | Sequence[str] | None,
    image_column: str | None,
    backend: str,
    encoding: str | None,
) -> int:
    """Check all of `data`, then write it to `file` with its predictions. Return how many rows were scored."""
    source = ModelSource.of(model)
    columns = InputColumns.for_one(source, text_column, image_column)

    def inspect(chunk: Table) -> None:
        file.admit(chunk)
        columns.inspect(chunk)

    stream = TableStream(data, inspect, expect=columns.expected, split="test", encoding=encoding)
    columns.report(stream.outline)
    classifier = load_classifier(source, backend)
    if not classifier.caches_logits and not file.is_written:
        return 0  # work is shared through the cache, which this model does not use
    unreadable = Unreadable(classifier.unit)
    sizes = _CPU_ROWS if classifier.model.device.type == "cpu" else _ACCELERATOR_ROWS
    with one_truncation_warning(), file.writing(stream.outline, classifier) as write:
        with progress_bar("Predicting", len(stream), unit=classifier.unit) as bar:
            for part in stream.parts(sizes[classifier.unit]):
                predictions = classifier.predict(columns.take(part))
                unreadable.add(part, predictions.problems)
                write(part, predictions)
                bar.update(len(part))
        if report := unreadable.report("left without a prediction"):
            warn(report)
    return len(stream) - unreadable.count
