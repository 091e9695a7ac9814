"""Training a copy of a fit's encoder, under a head that was fitted to the frozen one."""

import copy
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from hf_debias.encoders.cache import effective, fingerprint
from hf_debias.encoders.encoder import Encoded, encode
from hf_debias.errors import DebiasWarning
from hf_debias.fitting.fit import Fit
from hf_debias.fitting.invariances import Pair
from hf_debias.fitting.tuning import FineTuning
from hf_debias.groups.membership import Groups
from hf_debias.hub.saving import rescuing
from hf_debias.solvers.offsets import correction_for
from hf_debias.terminal import progress_bar
from hf_debias.training.batches import Batches
from hf_debias.training.checkpoints import Checkpoint
from hf_debias.training.layers import TrainedLayers
from hf_debias.training.loop import TrainingLoop, broadcast_from_main, check_same_run, sum_over_processes
from hf_debias.training.objective import GROUP_BALANCED, Objective, logit_offsets

_MOST_ROWS_IN_MEMORY = 100_000


@dataclass(frozen=True)
class FineTuned:
    """The method's `fit` on the trained encoder, or None if training diverged after `step` of `steps`."""

    fit: Fit | None
    settings: dict[str, Any]
    step: int
    steps: int


def check_processes_agree(frozen: Fit, tuning: FineTuning) -> None:
    """Refuse launched processes that were given different runs, and hand them all the main one's groups."""
    groups = frozen.problem.groups
    run = [frozen.train.examples.ids, groups.labels.tolist(), groups.sizes, repr(frozen.plan.settings)]
    body = _body(frozen.train.encoder.carrier(num_labels=2))
    check_same_run(fingerprint([body], [*run, repr(replace(tuning, checkpoints=None))]))
    broadcast_from_main(*groups.probabilities, *(each.values for each in groups.memberships))


def train_encoder(
    frozen: Fit,
    tuning: FineTuning,
    kept: Tensor,
    held: Tensor,
    held_groups: Groups,
    pairs: Sequence[Pair] = (),
    *,
    progress: bool,
) -> FineTuned:
    """Train on the `kept` rows, and fit the method anew. The `held` rows are those that it does not see.

    Each of the `pairs` of texts that should score alike counts as one more row, numbered after the user's.
    """
    train = replace(frozen.train, encoder=copy.deepcopy(frozen.train.encoder))
    layers, lengths = _layers(train, tuning, pairs)
    count = len(train.examples)
    taught = torch.cat([kept, torch.arange(count, len(lengths))])
    on_cpu, seed = layers.model.device.type == "cpu", frozen.plan.settings.seed
    batches, held_batches = (Batches(rows, lengths, tuning.batch_size, seed, on_cpu=on_cpu) for rows in (taught, held))
    loss, steps = HeadLoss(frozen, tuning.objective, kept, batches.rows_per_step), tuning.steps(batches.steps_per_epoch)
    settings = {
        "objective": tuning.objective,
        "layers": layers.count,
        "epochs": tuning.epochs or round(steps / batches.steps_per_epoch, 2),
        "learning_rate": tuning.learning_rate,
        "batch_size": tuning.batch_size,
        "precision": "bfloat16" if layers.in_bfloat16 else "float32",
    }
    reuses_activations = not pairs and count <= _MOST_ROWS_IN_MEMORY and _embeds_as_encoder(layers, train)
    loop = TrainingLoop(
        layers,
        batches,
        PairingLoss(loss) if pairs else loss,
        steps,
        tuning.learning_rate,
        runs_rows_again=reuses_activations,
    )
    checkpoint = Checkpoint.of(
        tuning.checkpoints,
        _fingerprint(frozen, loop, loss, settings | {"pairs": pairs} if pairs else settings, held, held_groups),
    )
    if (step := loop.run(checkpoint, progress=progress)) < steps:
        return FineTuned(None, settings, step, steps)

    spare = replace(frozen, train=train).model()
    spare.config.fit_settings["fine_tuning"] = settings
    with rescuing(spare):
        if reuses_activations:
            train = Encoded(train.examples, _embed(layers, [*batches, *held_batches], train, progress), train.encoder)
        else:
            train = encode(train.examples, train.encoder, "Encoding again" if progress else None)
        unseen = torch.zeros(count, dtype=torch.bool).index_fill(0, held, True)
        fit = Fit.of(frozen.plan, train, frozen.problem.groups, unseen=unseen, progress=progress)
    return FineTuned(fit, settings, step, steps)


class HeadLoss:
    """One of `OBJECTIVES`, on the logits that a fixed head gives for the embeddings of the `kept` rows.

    Under a head that is fitted already, the first steps move the encoder in a useful direction.
    """

    def __init__(self, frozen: Fit, name: str, kept: Tensor, rows_per_step: float) -> None:
        groups = frozen.problem.groups
        guide = frozen.plain() if name == "erm" else frozen
        with warnings.catch_warnings(action="ignore", category=DebiasWarning):  # the fit itself gave those that matter
            self.head = guide.plan.fix.solve(guide.problem.subset(kept))
        self.labels, count, classes = groups.labels, len(groups.labels), int(groups.labels.max()) + 1
        self.offsets = torch.zeros(count, classes)
        if name == "logit_adjusted" and groups.memberships:
            correction = sum(map(correction_for, groups.trusts, groups.sizes)) / len(groups.sizes)
            self.offsets = logit_offsets(self.labels, groups.probabilities, correction, classes)
        ids = groups.ids.unique(return_inverse=True)[1] if name in GROUP_BALANCED else torch.zeros_like(self.labels)
        emphasis = frozen.plan.fix.emphasis(frozen.problem)
        self.objective = Objective.of(name, ids, torch.zeros(count).index_fill(0, kept, 1), emphasis)
        self.rows_per_step, self._step_losses = rows_per_step, torch.zeros_like(self.objective.log_weights)

    def __call__(self, outputs: Tensor, rows: Tensor) -> Tensor:
        """These rows' part of a step's loss, from their embeddings."""
        logits = self.head(outputs) + self.offsets[rows]
        row_losses = nn.functional.cross_entropy(logits, self.labels[rows], reduction="none")
        losses = self.objective.group_losses(row_losses, rows, self.rows_per_step)
        self._step_losses += losses.detach()
        return self.objective(losses)

    def end_step(self) -> None:
        """Update the groups' weights."""
        sum_over_processes(self._step_losses)
        self.objective.update(self._step_losses)
        self._step_losses.zero_()

    def state(self) -> dict[str, Tensor]:
        """Those weights."""
        return {"log_weights": self.objective.log_weights}


@dataclass(frozen=True)
class PairingLoss:
    """The loss of the user's rows, plus for each pair the squared distance between its two texts' logits."""

    of_rows: HeadLoss

    def __call__(self, outputs: Tensor, rows: Tensor) -> Tensor:
        """`outputs` has the embeddings of the user's rows first, and then those of the pairs, in turns."""
        own = rows[rows < len(self.of_rows.labels)]
        logits = self.of_rows.head(outputs[len(own) :])
        differences = logits[::2] - logits[1::2]
        distance = (differences - differences.mean(1, keepdim=True)).square().sum() / self.of_rows.rows_per_step
        return distance + self.of_rows(outputs[: len(own)], own) if len(own) else distance

    def end_step(self) -> None:
        """As for the rows."""
        self.of_rows.end_step()

    def state(self) -> dict[str, Tensor]:
        """As for the rows."""
        return self.of_rows.state()


def _body(model: Any) -> nn.Module:
    return nn.ModuleList(part for part in model.children() if part is not model.classifier)


def _layers(train: Encoded, tuning: FineTuning, pairs: Sequence[Pair] = ()) -> tuple[TrainedLayers, Tensor]:
    """The encoder's layers to train, and each row's length in tokens."""
    model = train.encoder.carrier(num_labels=2)
    count = len(train.examples)
    columns, collator = train.encoder.training_set([*train.examples.inputs, *(each for pair in pairs for each in pair)])
    texts = columns.get("input_ids")
    lengths = torch.tensor(list(map(len, texts[:count] + texts[count::2]))) if texts else torch.zeros(count)

    def collate(rows: Tensor) -> dict[str, Tensor]:
        paired = [2 * row - count + side for row in rows[rows >= count].tolist() for side in (0, 1)]
        places = [*rows[rows < count].tolist(), *paired]
        return dict(collator([{name: cells[place] for name, cells in columns.items()} for place in places]))

    probe = torch.stack([lengths[:count].argmax(), lengths[:count].argmin()])
    layers = TrainedLayers(model, tuning.layers, body=_body(model), output="embeddings", collate=collate, probe=probe)
    return layers, lengths


def _fingerprint(
    frozen: Fit, loop: TrainingLoop, loss: HeadLoss, settings: dict[str, Any], held: Tensor, held_groups: Groups
) -> str:
    """All that shapes the training, so that methods which train alike share a checkpoint.

    Saved checkpoints are found by it, so neither its parts nor their spelling may change.
    """
    plan, train, layers = frozen.plan, frozen.train, loop.layers
    run = [plan.settings.seed, loop.batches.shards, settings, train.examples.ids]
    run += [effective(layers.model.config.to_dict()), train.encoder.record()]
    if settings["objective"] != "erm":  # all that shapes the head
        names, validation = (
            ("name", "assignment", "strength", "dro", "prototype_init", "seed"),
            frozen.problem.validation,
        )
        choices = ", ".join(f"{name}={getattr(plan.settings, name)!r}" for name in names)
        run += [f"Settings({choices})", plan.task.sources.prompts.to_dict(), validation and validation.groups.tolist()]
    memberships = torch.cat([torch.ones(len(held), 1), *held_groups.probabilities], dim=1)
    numbers = [loss.labels, loss.objective.ids, loss.offsets, loss.objective.importance, held, memberships]
    # Rounded, since a machine's sums may differ in the last digits. The probe tells of the prefix and maximum length.
    run += [(100 * each).round().long().tolist() for each in (*numbers, *layers.collate(layers.probe).values())]
    return fingerprint([layers.body], run)


@torch.no_grad()
def _embeds_as_encoder(layers: TrainedLayers, train: Encoded) -> bool:
    """Whether training sees a row as the encoder does. Padding or a lower precision may change it."""
    if train.examples.layout.images:  # which a batch may crop to one size
        return False
    same = not layers.in_bfloat16 and layers(layers.probe).allclose(train.embeddings[layers.probe], atol=1e-5)
    differences = torch.tensor(float(not same))
    sum_over_processes(differences)
    return not differences


@torch.no_grad()
def _embed(layers: TrainedLayers, own: list[Tensor], train: Encoded, progress: bool) -> Tensor:
    """The embeddings of all rows, of which this process has its `own` micro-batches."""
    embeddings = torch.zeros(len(train.examples), layers.model.config.embedding_size)
    with progress_bar("Encoding again", len(own), unit="batch", show=progress) as bar:
        for rows in own:
            embeddings[rows] = layers(rows)
            bar.update()
    sum_over_processes(embeddings)
    return embeddings
