"""The judge's rule.

Two candidates are always in the race: the base as it is, and the base with only its biases moved. A fix is credited
only with what it gains over both. Where the rows cannot tell, the simpler candidate wins.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from hf_debias.groups.membership import Groups
from hf_debias.judging.candidates import BIASES_ONLY, NO_CHANGE, Built, Candidate, Cost, Figures, Lead, Race, Ruling
from hf_debias.judging.folds import COUNT
from hf_debias.judging.statistics import JudgedRows
from hf_debias.solvers.groups import group_means
from hf_debias.solvers.offsets import correction_for, label_offsets
from hf_debias.solvers.parity import even_biases, margins

# The highest p-values at which the rows show a shortcut, and at which a candidate is ahead beyond noise.
SHORTCUT_LEVEL = 0.01
LEVELS = {Cost.NONE: 0.05, Cost.LAST_LAYER: 0.05, Cost.ENCODER: 0.01}
# Inferred groups that are in doubt hold many rows that follow the pattern, which flatters an encoder that learns it.
DOUBTFUL_GROUPS_LEVEL = 0.001
LEAST_GAIN = 0.02
# The mean accuracy that a candidate may lose, beyond what its worst group gains.
MEAN_SLACK = 0.01
MOST_UNPROVED_PRICE = 0.1
MEMORISED_ACCURACY, MEMORISED_AGAINST_THE_PATTERN = 0.98, 0.85
TRAINED_ON_ACCURACY = 0.98
LEAST_GAP = 0.05


@dataclass(frozen=True)
class Judge:
    """Picks among candidates by their logits on held-out `rows`.

    Attributes:
        positive: For a yes or no whose operating point has to stay, the class whose recall is kept.
        cost: That of the fixes. Unless it is `Cost.NONE`, the base is a model that somebody relies on.
        memorised: Whether that model seems to have been trained on the rows.
        decisions: How many such races a model has, one per output. They share the risk of a false alarm.
        needs_shortcut: Whether a fix is only tried where the rows show a shortcut.
    """

    rows: JudgedRows
    positive: int | None = None
    cost: Cost = Cost.NONE
    memorised: bool = False
    decisions: int = 1
    needs_shortcut: bool = True

    @classmethod
    def of(cls, groups: Groups, weights: Tensor | None = None, seed: int = 0) -> "Judge":
        """Judge on rows with these groups, which are blurred as far as they are in doubt."""
        kept = map(correction_for, groups.trusts, groups.sizes)
        memberships = [each.mean(0).lerp(each, share) for each, share in zip(groups.probabilities, kept, strict=True)]
        weights = torch.ones(len(groups.labels)) if weights is None else weights
        doubt = 1 - min((each.belief.skill for each in groups.memberships), default=1)
        return cls(JudgedRows(groups.labels, memberships, weights, seed, doubt))

    def for_model(self, logits: Tensor, *, positive: int | None = None, decisions: int = 1) -> "Judge":
        """The judge of changes to a model that exists, and has these logits [m, classes]."""
        return Judge(self.rows, positive, Cost.LAST_LAYER, self._looks_memorised(logits), decisions)

    def lead(self, incumbent: Tensor, challenger: Tensor, cost: Cost) -> Lead:
        """Whether logits [m, classes] beat others: beyond noise, by enough to matter, and at a fair price."""
        old, new = self.rows.figures(incumbent), self.rows.figures(challenger)
        if not challenger.isfinite().all():
            return Lead(old, new, self.rows.compare_losses(incumbent, incumbent)[0], torch.inf, 1.0, wins=False)
        # Removing a shortcut shows best in the worst groups, and better features in the loss. Each gets half the risk.
        old_loss, new_loss, of_loss = self.rows.compare_losses(incumbent, challenger)
        p_value = min(1.0, 2 * of_loss, 2 * self.rows.gain_p_value(incumbent, challenger))
        wins = p_value <= LEVELS[cost] / self.decisions and is_worth_it(old, new)
        return Lead(old, new, old_loss, new_loss, p_value, wins)

    def best_biases(self, logits: Tensor) -> Tensor:
        """The biases [classes] that, added to logits [m, classes], best serve the worst groups."""
        return even_biases(self.as_on_new_rows(logits), self.rows.groups)

    def decide(self, base: Candidate[Built], fixes: Iterable[Candidate[Built]]) -> Ruling[Built]:
        """Run the race. `fixes` come cheapest first, and are only asked for if the rows show a shortcut."""
        logits = {NO_CHANGE: self.as_on_new_rows(base.logits)}
        logits[BIASES_ONLY] = self.with_biases_moved(logits[NO_CHANGE])
        shortcut = self._shows_shortcut(logits[NO_CHANGE])

        winner, biases, gain = replace(base, name=NO_CHANGE), torch.zeros(base.logits.shape[1]), None
        if self._biases_win(logits[NO_CHANGE], logits[BIASES_ONLY], shortcut):
            winner, biases = replace(base, name=BIASES_ONLY), self.best_biases(base.logits)
        for fix in fixes if shortcut or not self.needs_shortcut else ():
            shift = self.keeping_recall(fix.logits, base.logits)
            own = logits[fix.name] = self.as_on_new_rows(fix.logits) + shift
            # A fix that must keep the operating point is credited as if it too could move its biases.
            credited = self.rows.gain(
                logits[BIASES_ONLY], own if self.positive is None else self.with_biases_moved(own)
            )
            wins = fix.cost is Cost.NONE and self._stands(own, logits[winner.name])
            wins = wins or (credited.value > 0 and self.lead(logits[winner.name], own, fix.cost).wins)
            if wins or winner.name in (NO_CHANGE, BIASES_ONLY):
                gain = credited
            if wins:
                winner, biases = fix, shift

        figures = {name: self.rows.figures(each) for name, each in logits.items()}
        facts = len(base.logits), shortcut, gain, self.rows.are_too_few, self.memorised
        race = Race(winner.name, figures, *facts, {name: self.rows.forecast(each) for name, each in logits.items()})
        return Ruling(winner, biases, race)

    def figures(self, logits: Tensor) -> Figures:
        """The accuracies of logits [m, classes], as new rows would have them."""
        return self.rows.figures(self.as_on_new_rows(logits))

    def seems_trained_on(self, logits: Tensor) -> bool:
        """Whether a model is right on nearly all rows that follow the pattern. A few epochs on them see to that."""
        labels, right = self.rows.labels, (margins(logits, self.rows.labels) > 0).float()
        usual = ~self._against_the_pattern(logits.shape[1])
        by_label = group_means(right[usual], labels[usual], logits.shape[1])[labels[usual].unique()]
        return self.memorised or float(by_label.mean()) >= TRAINED_ON_ACCURACY

    def fails_against_the_pattern(self, logits: Tensor) -> bool:
        """Whether a model is wrong on most rows that break the pattern. It cannot have memorised those."""
        right = (margins(logits, self.rows.labels) > 0).float()
        return bool(right[self._against_the_pattern(logits.shape[1])].mean() < 0.5)

    def sees_gap(self, logits: Tensor, *, trained_on: bool = False) -> bool:
        """Whether the errors depend on the groups, and the labels' worst groups are far behind."""
        logits = replace(self, memorised=self.memorised or trained_on).as_on_new_rows(logits)
        figures = self.rows.figures(logits)
        return figures.mean - figures.worst_per_label >= LEAST_GAP and self._shows_shortcut(logits)

    def _stands(self, new_head: Tensor, incumbent: Tensor) -> bool:
        """Held-out rows share the shortcut, so a new head needs only not to be refuted by them.

        But it may not give up much mean accuracy for a label that has a handful of rows.
        """
        price = self.rows.figures(incumbent).mean - self.rows.figures(new_head).mean
        is_gamble = self.rows.have_rare_label and price > MOST_UNPROVED_PRICE
        return not is_gamble and not self.lead(new_head, incumbent, Cost.NONE).wins

    def _shows_shortcut(self, logits: Tensor) -> bool:
        """A model that is relied on has to lean on it. For a new head, it is enough that it could learn to."""
        level = SHORTCUT_LEVEL / self.decisions
        return (self.cost is Cost.NONE and self.rows.link_p_value() <= level) or self.rows.lean_p_value(logits) <= level

    def _biases_win(self, logits: Tensor, moved: Tensor, shortcut: bool) -> bool:
        """A new head may also trade for the sake of a rare label. A model that is relied on, only for a shortcut."""
        if self.positive is not None or self.rows.have_rare_label or not (shortcut or self.cost is Cost.NONE):
            return False
        gain, price = self.rows.gain(logits, moved), self.rows.figures(logits).mean - self.rows.figures(moved).mean
        return gain.low > 0 and gain.value >= max(LEAST_GAIN, price - MEAN_SLACK)

    def with_biases_moved(self, logits: Tensor) -> Tensor:
        """Each row gets the biases that serve the other folds' groups best."""
        folds, moved = self.rows.labels.argsort(stable=True).argsort() % COUNT, logits.clone()
        for fold in folds.unique():
            moved[folds == fold] += even_biases(logits[folds != fold], self.rows.subset(folds != fold).groups)
        return moved

    def keeping_recall(self, logits: Tensor, base: Tensor) -> Tensor:
        """The least shift [classes] under which logits find as many of the positive rows as the base does."""
        shift = torch.zeros(logits.shape[1])
        if self.positive is None:
            return shift
        labels, logits, base = self.rows.labels, self.as_on_new_rows(logits), self.as_on_new_rows(base)
        own, weights = labels == self.positive, self.rows.weights[labels == self.positive]
        found = weights @ (margins(base, labels)[own] > 0).float()
        ranked, order = margins(logits, labels)[own].sort(descending=True)
        count = int((weights[order].cumsum(0) - weights[order] / 2 < found).sum())
        # The boundary must lie between the last row that is found and the first that is missed.
        last, missed = torch.cat([torch.tensor([torch.inf]), ranked, torch.tensor([-torch.inf])])[count : count + 2]
        room = torch.minimum((last - missed) / 2, margins(logits, labels).std() / 20)
        shift[self.positive] = -torch.zeros(()).clamp(missed + room, last - room)
        return shift

    def _looks_memorised(self, logits: Tensor) -> bool:
        """A model is right on nearly all the rows that it was trained on, even on those that break the pattern."""
        labels = self.rows.labels
        right = (margins(logits, labels) > 0).float()
        against = right[self._against_the_pattern(logits.shape[1])]
        by_label = group_means(right, labels, logits.shape[1])[labels.unique()]  # a rare label may just be missed
        is_right_against = float(against.sum()) >= MEMORISED_AGAINST_THE_PATTERN * len(against)
        return float(by_label.mean()) >= MEMORISED_ACCURACY and is_right_against

    def _against_the_pattern(self, classes: int) -> Tensor:
        """Marks the rows [m] whose values make their label less likely than it is on the whole."""
        labels = self.rows.labels
        expected = label_offsets(labels, self.rows.memberships, classes).softmax(1)
        return expected.gather(1, labels[:, None])[:, 0] < expected.mean(0)[labels]

    def as_on_new_rows(self, logits: Tensor) -> Tensor:
        """On memorised rows only the margins still show the shortcut, so a row has to reach half the usual one."""
        if not self.memorised:
            return logits
        own = nn.functional.one_hot(self.rows.labels, logits.shape[1])
        return logits - own * margins(logits, self.rows.labels).median() / 2


def is_worth_it(old: Figures, new: Figures) -> bool:
    """Whether the labels' worst groups gain enough to matter, at a fair price in mean accuracy."""
    gain = new.worst_group - old.worst_group
    price = max(0.0, old.mean - new.mean)
    return new.worst_per_label - old.worst_per_label >= LEAST_GAIN and gain >= price - MEAN_SLACK
