"""`Classifier.features` and `Classifier.trial`, under the names that `last_layer` uses."""

from types import SimpleNamespace
from typing import Any


def body_of(classifier: Any, path: str) -> Any:
    """The classifier up to the layer at `path`."""

    def stock_batches(inputs: Any, problems: dict[int, str]) -> Any:
        features, found = classifier.trial(inputs, path)
        problems.update(found)
        return [(list(range(len(inputs))), features)]

    return SimpleNamespace(classifier=classifier, path=path, stock_batches=stock_batches)


def stock_features(body: Any, _: int, inputs: Any, description: str | None) -> Any:
    """A stock model's features."""
    return body.classifier.features(inputs, body.path, description)


def own_features(classifier: Any, layer: Any, inputs: Any, description: str | None) -> Any:
    """The same for a model of ours."""
    path = next(name for name, each in classifier.model.named_modules() if each is layer)
    return classifier.features(inputs, path, description)
