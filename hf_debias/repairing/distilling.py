"""Deep repair of a confounder: all layers learn a debiased teacher's logits.

Hard labels would have a network memorise the few rows that break the pattern. A teacher's logits say on every row,
labelled or not, what the shortcut must not add.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from hf_debias.editing.splicing import splices
from hf_debias.encoders.encoder import Encoded
from hf_debias.judging.judge import is_worth_it
from hf_debias.repairing.last_layer import LastLayer
from hf_debias.repairing.refitting import Refit
from hf_debias.repairing.rows import LayerInputs
from hf_debias.repairing.student import Bundle, Pace, Student, Workshop
from hf_debias.repairing.targets import Choice
from hf_debias.repairing.teaching import Teacher
from hf_debias.reporting.facts import StudentFacts
from hf_debias.solvers.groups import inverse_frequencies
from hf_debias.solvers.leaning import excess_lean
from hf_debias.solvers.linear import LinearHead
from hf_debias.solvers.ridge import Ridge, Spectrum
from hf_debias.solvers.rows import Rows, Subset, some_of
from hf_debias.training.loop import as_main_decides

BATCH_SIZE, EPOCHS, LEARNING_RATE = 16, 2, 5e-5
_FEWEST_STEPS, _MOST_STEPS, _MOST_EPOCHS = 60, 600, 6
_MOST_HELD_OUT = 1500
_LARGEST_SHIFT = 0.125
_PROBES, _LEAN_PENALTY = 400, 0.03


@dataclass(frozen=True)
class Unlabelled:
    """Further `inputs`, with the teacher's `embeddings` of them, and the last layer's `features` and `logits`."""

    inputs: list[Any]
    embeddings: Rows
    features: Rows
    logits: Tensor

    @classmethod
    def of(cls, inputs: Sequence[Any], encoded: Encoded, layer: LastLayer, title: str | None) -> "Unlabelled | None":
        """As many as training would reach, less any that cannot be read. A `title` turns the progress bars on."""
        order = some_of(torch.arange(len(inputs)), _MOST_STEPS * BATCH_SIZE)
        if not (inputs := [inputs[row] for row in order.tolist()]):
            return None
        embeddings, unread = encoded.encoder.embed(inputs, title and f"Encoding {title}")
        features, unscored = layer.features(inputs, title and "Running the model on them")
        rows = torch.tensor([row for row in range(len(inputs)) if row not in unread and row not in unscored])
        if not len(rows):
            return None
        features = Subset(features, rows)
        return cls([inputs[row] for row in rows.tolist()], Subset(embeddings, rows), features, layer.logits(features))


@dataclass(frozen=True)
class Course:
    """One decision that a student is taught."""

    choice: Choice
    refit: Refit
    teacher: Teacher

    def taught(self, fitted: Tensor, rows: Tensor, others: Unlabelled | None) -> Tensor:
        """The logits of some `rows` and then of the `others`, from a teacher that is `fitted` on some rows."""
        if others is None:
            return self.teacher.logits(fitted, rows, None, None)
        return self.teacher.logits(fitted, rows, others.embeddings, self.choice.logits(others.logits))


@dataclass(frozen=True)
class Distillation:
    """Training a `student` on `courses`. For all else it is held to the `incumbent`'s logits.

    It is judged on one fold of the `rows`, and first learns from those that are `kept`. The `probes` are splices of
    these, and so new to the model.
    """

    student: Student
    incumbent: LastLayer
    courses: list[Course]
    rows: LayerInputs
    kept: Tensor
    unlabelled: Unlabelled | None
    probes: Unlabelled

    @classmethod
    def of(
        cls,
        layer: LastLayer,
        courses: list[Course],
        rows: LayerInputs,
        unlabelled: Sequence[Any],
        encoded: Encoded,
        workshop: Workshop,
    ) -> "Distillation":
        """The student starts from the `layer` as it is now, which must not yet have seen the rows that judge it."""
        problem = courses[0].teacher.problem
        kept = (problem.folds.fold != problem.folds.fold[problem.folds.rows].min()).nonzero().flatten()
        inputs = [rows.examples.inputs[row] for row in kept.tolist()]
        spliced = splices(inputs, inverse_frequencies(problem.labels[kept]).tolist(), _PROBES, workshop.seed)
        others, probes = (
            Unlabelled.of(each, encoded, layer, title if workshop.progress else None)
            for each, title in ((unlabelled, "unlabelled rows"), (spliced, "spliced rows"))
        )
        assert probes is not None
        return cls(Student.of(layer, workshop), layer, courses, rows, kept, others, probes)

    def run(self) -> list[StudentFacts] | None:
        """Train without one fold, and judge on that. A winner goes on to learn from all rows. None if it diverged."""
        judged, all_rows = self.courses[0].teacher.problem.folds.rows, torch.arange(len(self.rows.examples))
        held = some_of(judged[~torch.isin(judged, self.kept)], _MOST_HELD_OUT)
        if not self._train(self.kept, then=len(all_rows) / len(self.kept)):
            return None
        layer, features = self.student.layer, self._features(held, "Judging it")
        verdicts = []
        for course, lean in zip(self.courses, self._leans(self.kept)[0], strict=True):
            logits = course.choice.logits(layer.logits(features)) - course.refit.cut - lean(features)
            verdicts.append(self._judge(course, held, logits))
        if wins := as_main_decides(all(facts.wins for facts, _ in verdicts)):
            if not self._train(all_rows):
                return None
            leans, features = self._leans(all_rows)  # the earlier features are another model's
            for course, lean, (_, shift) in zip(self.courses, leans, verdicts, strict=True):
                layer.add(*course.choice.to_layer(-lean.weight, shift - lean.bias, len(layer.sizes)), features)
        return [replace(facts, wins=wins) for facts, _ in verdicts]

    def _features(self, rows: Tensor, title: str, others: Sequence[Any] = ()) -> Tensor:
        inputs = [*others, *(self.rows.examples.inputs[row] for row in rows.tolist())]
        return self.student.layer.features(inputs, title if self.student.workshop.progress else None)[0][:]

    def _leans(self, fitted: Tensor) -> tuple[list[LinearHead], Tensor]:
        """Each course's head for how far the student leans beyond a teacher `fitted` so, and the features it reads.

        What a student cannot learn of its teacher, it guesses from the shortcut. Rows that it has been trained on,
        here or before, hide that.
        """
        rows, count = some_of(self.kept, _PROBES), len(self.probes.inputs)
        features = self._features(rows, "Measuring its shortcut", self.probes.inputs)
        logits, spectrum, leans = self.student.layer.logits(features[:count]), Spectrum.of(features), []
        for course in self.courses:
            embeddings = self.probes.embeddings[:], Subset(course.teacher.problem.features, rows)[:]
            values = course.teacher.value_reader(torch.cat(embeddings))
            own, taught = course.choice.logits(logits) - course.refit.cut, course.taught(fitted, rows, self.probes)
            slopes, bias = excess_lean(own, taught[len(rows) :], values[:count])
            leans.append(Ridge.of(features, values @ slopes + bias, spectrum).head(_LEAN_PENALTY))
        return leans, features

    def _train(self, rows: Tensor, then: float | None = None) -> bool:
        others, inputs = self.unlabelled, [self.rows.examples.inputs[row] for row in rows.tolist()]
        targets = self.incumbent.logits(Subset(self.rows.features, rows))
        if others is not None:
            inputs, targets = inputs + others.inputs, torch.cat([targets, self.incumbent.logits(others.features)])
        for course in self.courses:
            changes = course.taught(rows, rows, others) + course.refit.cut - course.choice.logits(targets)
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
