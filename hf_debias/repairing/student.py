"""A copy of a classifier whose layers are trained to give target logits."""

import copy
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from hf_debias.classifiers.classifier import Classifier
from hf_debias.data.examples import copy_key
from hf_debias.encoders.batching import longest_input, one_batch
from hf_debias.encoders.cache import fingerprint
from hf_debias.encoders.choice import encoder_of
from hf_debias.encoders.image import cropped_alike
from hf_debias.repairing.last_layer import LastLayer
from hf_debias.terminal import console
from hf_debias.training import ALL_LAYERS
from hf_debias.training.batches import Batches
from hf_debias.training.checkpoints import Checkpoint
from hf_debias.training.layers import TrainedLayers
from hf_debias.training.loop import TrainingLoop, broadcast_from_main, check_same_run

_BERT_WIDTH, _WIDEST = 768, 1024
_TIMED_STEPS = 3


@dataclass(frozen=True)
class Bundle:
    """`inputs` that go through the model together, with their `targets` [k, outputs], and what each `weighs`.

    Images may be moved by a `shift`: down and to the right, as shares of their sides.
    """

    inputs: list[Any]
    targets: Tensor
    weighs: float = 1.0
    shift: tuple[float, float] | None = None

    @property
    def length(self) -> int:
        """The characters of its longest text, which tell its cost well enough. All images count alike."""
        return max(sum(map(len, each)) + 10 if isinstance(each, tuple) else 1 for each in self.inputs)


@dataclass(frozen=True)
class Pace:
    """`size` bundles a step, for so many `epochs`, with the peak `learning_rate` for a model of BERT's width."""

    size: int
    epochs: float
    learning_rate: float


@dataclass(frozen=True)
class Workshop:
    """What all training of a repair shares. A run resumes from the folder of `checkpoints`.

    `checkpointed` names the parts that this run has trained so far.
    """

    seed: int
    checkpoints: Path | None = None
    progress: bool = False
    checkpointed: set[str] = field(default_factory=set)


@dataclass
class Student:
    """The `layer` of a copy of a classifier. `steps` counts those that it was trained for."""

    layer: LastLayer
    workshop: Workshop
    steps: int = 0
    _started_from: str = field(default="", repr=False)

    @classmethod
    def of(cls, layer: LastLayer, workshop: Workshop) -> "Student":
        """Copy the model, which is left alone."""
        model = copy.deepcopy(layer.classifier.model).eval()
        encoder = layer.classifier.encoder and encoder_of(model)
        copied = replace(layer, classifier=replace(layer.classifier, model=model, encoder=encoder))
        return cls(copied, workshop, _started_from=fingerprint([model], None))

    def distil(self, bundles: Sequence[Bundle], pace: Pace, *, then: float | None = None) -> bool:
        """Train all but the token embeddings, and say whether that went to its end without diverging.

        Given how much further training may follow `then`, as a share of this, it first says how long all will take.
        """
        classifier, workshop = self.layer.classifier, self.workshop
        lengths = torch.tensor([bundle.length for bundle in bundles])
        targets = torch.cat([bundle.targets for bundle in bundles])
        broadcast_from_main(targets)  # processors round differently
        with _trainable(classifier) as collate_inputs:

            def collate(rows: Tensor) -> dict[str, Tensor]:
                own = [bundles[row] for row in rows.tolist()]
                batch = collate_inputs([each for bundle in own for each in bundle.inputs])
                if own[0].shift is not None:
                    batch["pixel_values"] = torch.stack(list(map(_shifted, batch["pixel_values"], own)))
                return batch

            model, probe = classifier.model, lengths.argsort()[[0, len(lengths) // 2]]
            layers = TrainedLayers(model, ALL_LAYERS, body=model, output="logits", collate=collate, probe=probe)
            rows, on_cpu = torch.arange(len(bundles)), model.device.type == "cpu"
            batches = Batches(rows, lengths, pace.size, workshop.seed, on_cpu=on_cpu)
            loss = _SquaredDistance(bundles, targets, batches.steps_per_epoch, centred=not classifier.independent)
            steps = math.ceil(pace.epochs * batches.steps_per_epoch)
            scale = _BERT_WIDTH / min(self.layer.layer.weight.shape[1], _WIDEST)  # Adam moves a wider layer further
            loop = TrainingLoop(layers, batches, loss, steps, pace.learning_rate * scale, "Repairing all layers")

            run = [self._started_from, self.steps, workshop.seed, repr(pace)]
            run.append([copy_key(each) for bundle in bundles for each in bundle.inputs])
            check_same_run(fingerprint([], run))
            # Rounded, since a machine's sums may differ in the last digits.
            name = fingerprint([], [*run, batches.shards, (10 * targets).round().long().tolist()])
            if then is not None and workshop.progress:
                _announce(loop, lengths * torch.tensor([len(bundle.inputs) for bundle in bundles]), pace.epochs, then)
            done = loop.run(
                Checkpoint.of(workshop.checkpoints, name, alone=not workshop.checkpointed), progress=workshop.progress
            )
        self.steps += done
        workshop.checkpointed.add(name)
        return done == steps


class _SquaredDistance:
    """Between logits and their targets. Under a softmax only differences count, so both are `centred`."""

    def __init__(self, bundles: Sequence[Bundle], targets: Tensor, steps_per_epoch: int, *, centred: bool) -> None:
        sizes = [len(bundle.inputs) for bundle in bundles]
        weights = torch.tensor([bundle.weighs for bundle in bundles]).repeat_interleave(torch.tensor(sizes))
        self._targets, self._weights, self._centred = targets, weights / weights.sum() * steps_per_epoch, centred
        self._starts = [0, *accumulate(sizes)]

    def __call__(self, outputs: Tensor, rows: Tensor) -> Tensor:
        own = torch.cat([torch.arange(self._starts[row], self._starts[row + 1]) for row in rows.tolist()])
        errors = outputs.float() - self._targets[own]
        errors = errors - errors.mean(1, keepdim=True) if self._centred else errors
        return self._weights[own] @ errors.square().sum(1)

    def end_step(self) -> None:
        pass

    def state(self) -> dict[str, Tensor]:
        return {}


@contextmanager
def _trainable(classifier: Classifier) -> Iterator[Callable[[list[Any]], dict[str, Tensor]]]:
    """Put the model into float32, and yield what makes a batch of inputs for it."""
    model, reader = classifier.model, classifier.preprocessor
    types = [(each, each.dtype) for each in model.parameters()]
    own_pad = getattr(model.config, "pad_token_id", None)
    lacks_pad = classifier.encoder is None and classifier.unit == "text"
    lacks_pad = lacks_pad and own_pad not in range(getattr(model.config, "vocab_size", 0))

    def collate(inputs: list[Any]) -> dict[str, Tensor]:
        if classifier.encoder is not None:
            columns, collator = classifier.encoder.training_set(inputs)
            return dict(collator([dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]))
        if classifier.unit == "image":
            return {"pixel_values": cropped_alike(reader, inputs, model.device)}
        return one_batch(reader, inputs, limit, model.config.pad_token_id)

    if classifier.encoder is None and classifier.unit == "text":
        limit = longest_input(reader, model.config)
    if lacks_pad:  # a decoder finds its last token by the padding
        model.config.pad_token_id = reader.eos_token_id or 0
    for parameter, _ in types:
        parameter.data = parameter.data.float()
    try:
        yield collate
    finally:
        for parameter, dtype in types:
            parameter.data = parameter.data.to(dtype)
        if lacks_pad:
            model.config.pad_token_id = own_pad


def _shifted(pixels: Tensor, bundle: Bundle) -> Tensor:
    """An image [channels, height, width], with the edge that comes into view mirrored."""
    assert bundle.shift is not None
    down, right = (round(share * size) for share, size in zip(bundle.shift, pixels.shape[1:], strict=True))
    return torch.nn.functional.pad(pixels, (right, -right, down, -down), mode="reflect")


def _announce(loop: TrainingLoop, costs: Tensor, epochs: float, then: float) -> None:
    """Time the gradients of a few steps. The first are slow, since kernels are still being compiled."""

    def seconds_per_cost(number: int) -> float:
        parts, started = list(loop.batches.step(number)), time.monotonic()
        for rows in parts:
            loop.loss(loop.layers(rows), rows).backward()
        return (time.monotonic() - started) / max(1, sum(int(costs[rows].sum()) for rows in parts))

    with loop.layers.requiring_grad():
        rate = min(map(seconds_per_cost, range(min(_TIMED_STEPS, loop.steps))))
    minutes = rate * sum(int(costs[rows].sum()) for rows in loop.batches) * epochs * (1 + then) / 60
    span = "under a minute" if minutes < 1 else f"about {math.ceil(minutes)} minutes"
    console(stderr=True).print(f"Repairing all layers will take {span}. --depth last leaves it out.", soft_wrap=True)
