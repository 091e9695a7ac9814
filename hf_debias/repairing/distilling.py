"""Deep repair of a confounder: all layers learn a debiased teacher's logits.

Hard labels would have a network memorise the few rows that break the pattern. A teacher's logits say on every row,
labelled or not, what the shortcut must not add.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from hf_debias.encoders.encoder import Encoded
from hf_debias.judging.judge import is_worth_it
from hf_debias.repairing.last_layer import LastLayer
from hf_debias.repairing.refitting import Refit
from hf_debias.repairing.rows import LayerInputs
from hf_debias.repairing.student import Bundle, Pace, Student
from hf_debias.repairing.targets import Choice
from hf_debias.repairing.teaching import Teacher
from hf_debias.reporting.facts import StudentFacts
from hf_debias.solvers.rows import Rows, Subset
from hf_debias.training.loop import broadcast_from_main

BATCH_SIZE, EPOCHS, LEARNING_RATE = 16, 2, 5e-5
_FEWEST_STEPS, _MOST_STEPS, _MOST_EPOCHS = 60, 600, 6
_MOST_HELD_OUT = 1500


@dataclass(frozen=True)
class Unlabelled:
    """Further `inputs`, with the teacher's `embeddings` of them and the last layer's `features`."""

    inputs: list[object]
    embeddings: Rows
    features: Rows

    @classmethod
    def of(cls, inputs: Sequence[object], encoded: Encoded, layer: LastLayer, *, progress: bool) -> "Unlabelled | None":
        """As many as training would reach. Those that cannot be read are passed over."""
        order = torch.randperm(len(inputs), generator=torch.Generator().manual_seed(0))[: _MOST_STEPS * BATCH_SIZE]
        if not (inputs := [inputs[row] for row in order.tolist()]):
            return None
        embeddings, unread = encoded.encoder.embed(inputs, "Encoding unlabelled rows" if progress else None)
        features, unscored = layer.features(inputs, "Running the model on them" if progress else None)
        rows = torch.tensor([row for row in range(len(inputs)) if row not in unread and row not in unscored])
        if not len(rows):
            return None
        return cls([inputs[row] for row in rows.tolist()], Subset(embeddings, rows), Subset(features, rows))


@dataclass(frozen=True)
class Course:
    """One decision that a student is taught."""

    choice: Choice
    refit: Refit
    teacher: Teacher


@dataclass(frozen=True)
class Distillation:
    """Training a `student` on `courses`. For all else it is held to the `incumbent`'s logits.

    `anchors` are the logits [n, outputs] that the model had for the unlabelled rows before its last layer changed.
    """

    student: Student
    incumbent: LastLayer
    courses: list[Course]
    rows: LayerInputs
    unlabelled: Unlabelled | None
    anchors: Tensor | None

    def run(self) -> list[StudentFacts] | None:
        """Train without one fold, and judge on that. A winner goes on to learn from all rows. None if it diverged."""
        folds = self.courses[0].teacher.problem.folds
        places = (folds.fold[folds.rows] == folds.fold[folds.rows].min()).nonzero().flatten()
        places = places[torch.randperm(len(places), generator=torch.Generator().manual_seed(0))[:_MOST_HELD_OUT]]
        held, all_rows = folds.rows[places], torch.arange(len(self.rows.examples))
        kept = all_rows[folds.fold != folds.fold[held[0]]]
        first = self._bundles(kept, [torch.zeros(())] * len(self.courses))
        if not self.student.distil(first, self._pace(len(first)), then=len(all_rows) / len(kept)):
            return None
        layer, progress = self.student.layer, self.student.workshop.progress
        inputs = [self.rows.examples.inputs[row] for row in held.tolist()]
        logits = layer.logits(layer.features(inputs, "Judging it" if progress else None)[0])
        facts, shifts = zip(*(self._judge(course, places, logits) for course in self.courses), strict=True)
        wins = torch.tensor(int(all(each.wins for each in facts)))
        broadcast_from_main(wins)  # so that all choose alike, however their processors round
        then = self._bundles(all_rows, shifts) if wins else []
        if then and not self.student.distil(then, self._pace(len(then))):
            return None
        return [replace(each, wins=bool(wins)) for each in facts]

    def _bundles(self, rows: Tensor, shifts: Sequence[Tensor]) -> list[Bundle]:
        others, inputs = self.unlabelled, [self.rows.examples.inputs[row] for row in rows.tolist()]
        targets = self.incumbent.logits(Subset(self.rows.features, rows))
        if others is not None:
            inputs, targets = inputs + others.inputs, torch.cat([targets, self.incumbent.logits(others.features)])
        weights = torch.ones(len(inputs))
        for course, shift in zip(self.courses, shifts, strict=True):
            choice, anchor = course.choice, None if self.anchors is None else course.choice.logits(self.anchors)
            taught = course.teacher.logits(rows, others and others.embeddings, anchor) + course.refit.cut + shift
            targets = targets + choice.to_outputs(taught - choice.logits(targets), targets.shape[1])
        weights[: len(rows)] = torch.stack([each.teacher.balancing_weights[rows] for each in self.courses]).mean(0)
        return [
            Bundle([each], own[None], weight)
            for each, own, weight in zip(inputs, targets, weights.tolist(), strict=True)
        ]

    def _pace(self, count: int) -> Pace:
        steps = count / BATCH_SIZE
        epochs = min(max(EPOCHS, _FEWEST_STEPS / steps), _MOST_EPOCHS, _MOST_STEPS / steps)
        return Pace(BATCH_SIZE, epochs, LEARNING_RATE)

    def _judge(self, course: Course, places: Tensor, logits: Tensor) -> tuple[StudentFacts, Tensor]:
        """The teacher has won beyond noise. One fold cannot show that again, but the student has to be ahead on it."""
        teacher, own = course.teacher, course.choice.logits(logits) - course.refit.cut
        judge, rival = replace(teacher.judge, rows=teacher.judge.rows.subset(places)), teacher.rival[places]
        shift = judge.keeping_recall(own, rival)
        old, new = (judge.figures(each) for each in (rival, own + shift))
        wins, last_layer = is_worth_it(old, new), course.refit.credible
        if wins and last_layer is not None and is_worth_it(new, kept := judge.figures(last_layer[places])):
            old, wins = kept, False  # a stand-in was beaten, but not what the model has by now
        return StudentFacts(len(places), old, new, wins), shift
