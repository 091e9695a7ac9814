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
from hf_debias.solvers.rows import Rows, Subset, per_row
from hf_debias.training.loop import broadcast_from_main

BATCH_SIZE, EPOCHS, LEARNING_RATE = 16, 2, 5e-5
_FEWEST_STEPS, _MOST_STEPS, _MOST_EPOCHS = 60, 600, 6
_MOST_HELD_OUT = 1500
_LARGEST_SHIFT = 0.125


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
        taught = [self._taught(course, torch.cat([kept, held]), kept) for course in self.courses]
        own = torch.ones(len(taught[0]), dtype=torch.bool).index_fill(0, len(kept) + torch.arange(len(held)), False)
        if not self._train(kept, [each[own] for each in taught], then=len(all_rows) / len(kept)):
            return None
        layer, progress = self.student.layer, self.student.workshop.progress
        inputs = [self.rows.examples.inputs[row] for row in held.tolist()]
        logits = layer.logits(layer.features(inputs, "Judging it" if progress else None)[0])
        facts, corrected = [], []
        for course, expected in zip(self.courses, taught, strict=True):
            # A student memorises the rows that break the pattern, and so leans more than its teacher. The second
            # part takes what it leans on new rows off its targets.
            found, teacher = course.choice.logits(logits) - course.refit.cut, course.teacher
            beyond, halves = found - expected[~own], teacher.problem.groups.ids[held].argsort(stable=True).argsort() % 2
            for half in (halves == 0, halves == 1):  # each is judged under the correction that the other calls for
                found[half] -= teacher.leaning(held[~half], beyond[~half])(teacher.problem.features[held[half]])
            (judged, shift), leaning = self._judge(course, held, found), teacher.leaning(held, beyond)
            embeddings = [teacher.problem.features, *([self.unlabelled.embeddings] if self.unlabelled else [])]
            excess = torch.cat([per_row(each, leaning) for each in embeddings])
            facts.append(judged)
            corrected.append(self._taught(course, all_rows, all_rows) - excess + shift)
        wins = torch.tensor(int(all(each.wins for each in facts)))
        broadcast_from_main(wins)  # so that all choose alike, however their processors round
        if wins and not self._train(all_rows, corrected):
            return None
        return [replace(each, wins=bool(wins)) for each in facts]

    def _taught(self, course: Course, rows: Tensor, fitted: Tensor) -> Tensor:
        """The logits of these rows, and then of the unlabelled ones, from a teacher that is `fitted` on some."""
        anchor = None if self.anchors is None else course.choice.logits(self.anchors)
        return course.teacher.logits(fitted, rows, self.unlabelled.embeddings if self.unlabelled else None, anchor)

    def _train(self, rows: Tensor, taught: Sequence[Tensor], then: float | None = None) -> bool:
        others, inputs = self.unlabelled, [self.rows.examples.inputs[row] for row in rows.tolist()]
        targets = self.incumbent.logits(Subset(self.rows.features, rows))
        if others is not None:
            inputs, targets = inputs + others.inputs, torch.cat([targets, self.incumbent.logits(others.features)])
        for course, logits in zip(self.courses, taught, strict=True):
            changes = logits + course.refit.cut - course.choice.logits(targets)
            targets = targets + course.choice.to_outputs(changes, targets.shape[1])
        weights, pace = torch.ones(len(inputs)), self._pace(len(inputs))
        weights[: len(rows)] = torch.stack([each.teacher.balancing_weights[rows] for each in self.courses]).mean(0)
        if not self.rows.examples.layout.images:  # a text that came again and again would only be memorised
            return self.student.distil(
                list(map(Bundle, ([each] for each in inputs), targets[:, None], weights.sqrt().tolist())),
                pace,
                then=then,
            )
        generator = torch.Generator().manual_seed(self.student.workshop.seed + self.student.steps)
        drawn = torch.multinomial(weights, round(pace.epochs * len(inputs)), replacement=True, generator=generator)
        shifts = (torch.rand(len(drawn), 2, generator=generator) * 2 - 1) * _LARGEST_SHIFT
        bundles = [
            Bundle([inputs[row]], targets[row, None], shift=(down, right))
            for row, (down, right) in zip(drawn.tolist(), shifts.tolist(), strict=True)
        ]
        return self.student.distil(bundles, replace(pace, epochs=1), then=then)

    def _pace(self, count: int) -> Pace:
        steps = count / BATCH_SIZE
        epochs = min(max(EPOCHS, _FEWEST_STEPS / steps), _MOST_EPOCHS, _MOST_STEPS / steps)
        return Pace(BATCH_SIZE, epochs, LEARNING_RATE)

    def _judge(self, course: Course, held: Tensor, own: Tensor) -> tuple[StudentFacts, Tensor]:
        """The teacher has won beyond noise. One fold cannot show that again, but the student has to be ahead on it."""
        teacher, judged = course.teacher, course.teacher.problem.folds.rows  # each decision deals its own
        places = torch.full_like(teacher.problem.labels, -1).index_put((judged,), torch.arange(len(judged)))[held]
        places, own = places[places >= 0], own[places >= 0]
        judge, rival = replace(teacher.judge, rows=teacher.judge.rows.subset(places)), teacher.rival[places]
        shift = judge.keeping_recall(own, rival)
        old, new = (judge.figures(each) for each in (rival, own + shift))
        wins, last_layer = is_worth_it(old, new), course.refit.credible
        if wins and last_layer is not None and is_worth_it(new, kept := judge.figures(last_layer[places])):
            old, wins = kept, False  # a stand-in was beaten, but not what the model has by now
        return StudentFacts(len(places), old, new, wins), shift
