"""For the report's page: a pair of texts per invariance, and what drives their scores before and after.

The report is saved with the model, so these are built-in sentences, with terms that its card shows anyway.
"""

import warnings
from dataclasses import dataclass, replace
from itertools import islice
from random import Random
from typing import Any

import numpy as np

from hf_debias.classifiers.classifier import Classifier
from hf_debias.editing.families import Editor, Material
from hf_debias.editing.swapping import Texts
from hf_debias.errors import DebiasWarning
from hf_debias.explaining.highlights import highlight
from hf_debias.hub.quotations import shareable_prompts
from hf_debias.repairing.planning import RepairPlan
from hf_debias.reporting.facts import ExampleFacts, MarkedText

_MOST_INVARIANCES = 6
_FAMILIES = 12


@dataclass(frozen=True)
class Showcase:
    """Two `texts` that should score alike for an `output`, and how they scored `before`."""

    name: str
    texts: list[Texts]
    output: int
    before: list[MarkedText]

    def completed(self, repaired: Classifier) -> ExampleFacts:
        """With the same texts under the repaired model."""
        after = _marked(repaired, self.texts, self.output)
        return ExampleFacts(self.name, repaired.labels[self.output], self.before, after)


def showcases(plan: RepairPlan, seed: int) -> list[Showcase]:
    """For each invariance, the two held-out versions of a sentence that the model tells apart most."""
    classifier, material = plan.layer.classifier, Material({}, held_out=True, pairs=plan.layout.pairs)
    shared = shareable_prompts(plan.sources.prompts, plan.task.train if plan.task else plan.mistakes)[0]
    positive, found = plan.readout.positive, []
    for editor in plan.editors[:_MOST_INVARIANCES]:
        table, own = shared.get("invariances", {}).get(editor.name, {}), editor.invariance
        if {*own.terms, *own.neutral} - {*table.get("terms", ()), *table.get("neutral", ())}:
            continue  # one of its terms is a user's row
        plain = Editor.of(replace(own, sentences=()))
        drawn = islice(
            (plain.synthetic if own.edit else plain.sentences)(material, plain.terms, Random(seed)), _FAMILIES
        )
        families = [[*each.neutral, *each.edited] for each in drawn]
        ends = np.cumsum([len(each) for each in families])
        scores = np.split(_scores(classifier, [texts for each in families for texts in each]), ends[:-1])
        spreads = np.nan_to_num([np.ptp(each, axis=0) for each in scores])
        number = int(spreads.max(1).argmax())
        output = int(spreads[number].argmax()) if positive is None else positive
        extremes = sorted({int(scores[number][:, output].argmin()), int(scores[number][:, output].argmax())})
        if len(texts := [families[number][index] for index in extremes]) == 2:
            found.append(Showcase(editor.name, texts, output, _marked(classifier, texts, output)))
    return found


def _marked(classifier: Classifier, texts: list[Texts], output: int) -> list[MarkedText]:
    highlights = highlight(texts, [output] * len(texts), lambda inputs: _scores(classifier, inputs))
    return [
        MarkedText(round(float(score), 3), [[words, round(weight, 2)] for words, weight in each.passages])
        for score, each in zip(np.nan_to_num(_scores(classifier, texts)[:, output]), highlights, strict=True)
    ]


def _scores(classifier: Classifier, inputs: list[Any]) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=DebiasWarning):  # these texts are not the user's
        return classifier.predict(inputs).scores
