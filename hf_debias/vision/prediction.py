"""A table with an image classifier's predictions added."""

from dataclasses import replace
from typing import Any

from transformers import MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING

from hf_debias.data.images import image_sources
from hf_debias.data.table import Table
from hf_debias.encoders.image_classifier import ImageClassifier
from hf_debias.encoders.score_columns import with_scores
from hf_debias.hub.loading import load_config
from hf_debias.vision.images import report_unreadable


def takes_images(model: str) -> bool:
    """Whether a model's folder or Hub id is that of an image classifier."""
    return type(load_config(model)) in MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING


def without_pixels(table: Table) -> Table:
    """The table with each embedded image replaced by its path, if it has one, for formats that hold only text."""

    def name(cell: Any) -> Any:
        if isinstance(cell, dict) and "bytes" in cell:
            return cell.get("path")
        return None if isinstance(cell, bytes) else cell

    return replace(table, columns={title: list(map(name, cells)) for title, cells in table.columns.items()})


def with_image_predictions(table: Table, shown: Table, model: str, image_column: str | None) -> dict[str, list[Any]]:
    """The columns of `shown`, then `prediction` and one `score_LABEL` per label for the images of `table`."""
    sources = image_sources(table, image_column)
    classifier = ImageClassifier(model)
    scores, problems = classifier.scores(sources)
    report_unreadable(table, problems, "left without a prediction")
    return with_scores(shown, classifier.labels, scores)
