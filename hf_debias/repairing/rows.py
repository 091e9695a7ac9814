"""The long work of a repair: the rows' groups, and what the last layer sees of them."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from hf_debias.auditing.held_out import Attribute
from hf_debias.data.examples import Examples
from hf_debias.data.images import Unreadable
from hf_debias.editing.swapping import TermFinder
from hf_debias.encoders.encoder import Encoded, encode
from hf_debias.errors import DebiasWarning, InputError, warn
from hf_debias.fitting.encoders import EncoderChoice
from hf_debias.groups.inference import infer_groups, settled
from hf_debias.groups.membership import Groups
from hf_debias.repairing.last_layer import LastLayer
from hf_debias.repairing.planning import RepairPlan
from hf_debias.solvers.rows import Rows, Subset


def find_groups(
    plan: RepairPlan, encoders: EncoderChoice, seed: int, *, progress: bool
) -> tuple[Encoded | None, Groups | None]:
    """The training rows' groups, if any, with the encoding that told them if a column or keywords did not.

    That takes an ordinary encoder: fine-tuning leaves a classifier's features little but its labels.
    """
    task, to_infer = plan.task, plan.evaluation.to_infer if plan.evaluation else []
    if task is None or not plan.evidence:
        if plan.evaluation is None or not to_infer:
            return None, None
        return encoders.encode(plan.evaluation.task.train, to_infer, progress=progress), None
    if not to_infer and not any(each.is_open for each in plan.evidence):
        return None, Groups(task.train.labels, list(map(settled, plan.evidence)))
    encoded = encoders.encode(task.train, [*plan.evidence, *to_infer], progress=progress)
    return encoded, infer_groups(plan.evidence, encoded, task.sources, seed)


@dataclass(frozen=True)
class LayerInputs:
    """The examples that a model can read, with its last layer's `features` [n, d] and its unchanged `logits`.

    `kept` [n] is where they stood among all the examples.
    """

    examples: Examples
    features: Rows
    logits: Tensor
    kept: Tensor

    @classmethod
    def of(cls, layer: LastLayer, examples: Examples, description: str | None) -> "LayerInputs":
        """Run the model, and leave out with a warning what it cannot read."""
        features, problems = layer.features(examples.inputs, description)
        kept = [row for row in range(len(examples)) if row not in problems]
        if problems:
            warn(str(Unreadable(layer.classifier.unit).add(examples.table, problems).report("left out")))
            examples, features = examples.subset(kept), Subset(features, torch.tensor(kept))
        logits = layer.logits(features)
        if not logits.isfinite().all():
            raise InputError(f"{layer.classifier.name} gives NaN scores for some rows. Check its weights.")
        return cls(examples, features, logits, torch.tensor(kept))


@dataclass(frozen=True)
class EvaluationRows:
    """Held-out rows with their groups, taken before the layer changes."""

    rows: LayerInputs
    attributes: list[Attribute]

    @classmethod
    def of(cls, plan: RepairPlan, train: Any, *, progress: bool) -> "EvaluationRows | None":
        """`train` holds the encoded training rows, if any groups have to be guessed."""
        if plan.evaluation is None:
            return None
        description = "Running it on evaluation rows" if progress else None
        rows = LayerInputs.of(plan.layer, plan.evaluation.examples, description)
        evaluation, encoded = replace(plan.evaluation, examples=rows.examples), None
        if evaluation.to_infer:
            encoded = encode(rows.examples, train.encoder, "Encoding evaluation rows" if progress else None)
        return cls(rows, evaluation.attributes(train, encoded) or _by_terms(plan, rows.examples))

    def logits_of(self, layer: LastLayer, *, progress: bool) -> Tensor:
        """The repaired model's logits. The cache has its features, unless the layers below have changed."""
        description = "Running the repaired model on them" if progress else None
        with warnings.catch_warnings(action="ignore", category=DebiasWarning):  # the first run gave them
            return layer.logits(layer.features(self.rows.examples.inputs, description)[0])


def _by_terms(plan: RepairPlan, examples: Examples) -> list[Attribute]:
    """Where no confounder is named, the groups are the rows that have a term of an invariance, and the others."""
    finder = TermFinder([term for editor in plan.editors for term in editor.terms])
    lacking = torch.tensor([int(not finder.found_in(texts)) for texts in examples.inputs] if finder.terms else [])
    return [Attribute("terms", ["with a term", "without"], None, lacking)] if len(lacking.unique()) == 2 else []
