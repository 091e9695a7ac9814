"""Each row's probability of each value of a confounder, and the rows whose value is worth asking for."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from hf_debias.solvers.groups import group_sums, own_group_means
from hf_debias.solvers.known_values import UNKNOWN, KnownValues
from hf_debias.solvers.mixture import Mixture
from hf_debias.solvers.prompting import agreement, follow_prompts
from hf_debias.solvers.ridge import Spectrum
from hf_debias.solvers.rows import Rows

__all__ = ["UNKNOWN", "Belief", "Clue", "infer_values"]

# Below this skill, from 0 for a guess to 1, the groups are "weak".
WEAK_SKILL = 0.7
# The prompts' own signs count half as much towards the trust with every so many known rows.
HALVING_ROWS = 12
# Prompts are "contradicted" if, from 0 for chance to 1, they agree less than this with what the known values imply.
LEAST_AGREEMENT = 0.1
# It takes more than two rows against a pattern to learn from them.
BREAKING_ROWS = 2.5
# A mixture is sure of most rows even where it guesses. Beside known values, this share of its log-odds then counts.
LEAST_CREDIT = 0.3
# How far questions go to any row, and not just to doubtful ones, while the groups are a guess.
EXPLORATION = 0.25
# What the prompts' own probabilities keep beside up to so many known rows.
PROMPTS_SHARE, FEW_ROWS = 0.35, 64
# The share of the regression's log-odds that steers each round of the mixture.
PULL = 0.5
# The log-odds by which a clue has to explain the known values better than the embeddings do.
CLUE_LEAD = 3.0


@dataclass(frozen=True)
class Clue:
    """A computed property, with the `log_probabilities` [n, values] that it gives, and its `name` for a message.

    `evidence` is the log-probability that it gives to the known values of some `rows` [m], as if it had not seen them.
    """

    name: str
    log_probabilities: Tensor
    rows: Tensor
    evidence: float


@dataclass(frozen=True)
class Belief:
    """Each row's `probabilities` [n, values], and how far to rely on them.

    `trust` estimates the share of rows that are in the right group, averaged over the groups. `doubts` holds any of:

    - "label": the prompts may describe the label
    - "unrelated": they describe nothing in the data
    - "unbroken": they tell the labels apart, and no rows stand out as going against that
    - "contradicted": the known values disagree with them
    - "weak": many rows may be in the wrong group

    `clue` names a computed property that the values were found to follow.
    """

    probabilities: Tensor
    trust: float
    doubts: tuple[str, ...] = ()
    clue: str | None = None

    @property
    def values(self) -> Tensor:
        """Each row's likeliest value [n]."""
        return self.probabilities.argmax(1)

    @property
    def skill(self) -> float:
        """The trust, from 0 for a guess to 1."""
        size = self.probabilities.shape[1]
        return max(0.0, (self.trust * size - 1) / (size - 1)) if size > 1 else 1.0

    def unbroken_sides(self, labels: Tensor) -> Tensor | None:
        """The value [labels] that each label comes with, if those differ and no rows can be found to break that."""
        counts = group_sums(self.probabilities, labels, int(labels.max()) + 1)
        usual, sides = counts.max(1)
        is_unbroken = "unbroken" in self.doubts or float(counts.sum() - usual.sum()) < BREAKING_ROWS
        return sides if is_unbroken and len(sides.unique()) > 1 and "label" not in self.doubts else None


def infer_values(
    embeddings: Rows,
    labels: Tensor,
    size: int,
    *,
    prototypes: Tensor | None = None,
    known: Tensor | None = None,
    asked: Tensor | None = None,
    clue: Clue | None = None,
    label_prototypes: Tensor | None = None,
    seed: int = 0,
) -> Belief:
    """Weigh the evidence on which of `size` values each of the embeddings [n, d] with labels [n] has.

    The evidence is the values' `prototypes` [size, d], and the `known` values [n], which are UNKNOWN elsewhere.
    `asked` [n] marks those that came from `next_questions`. `label_prototypes` [labels, d] help to spot prompts that
    describe the label; give none for names that mean nothing, such as 0 and 1. A `clue` leads if it has earned that.
    """
    known = torch.full_like(labels, UNKNOWN) if known is None else known
    given = known != UNKNOWN
    if given.all() or size == 1:
        return Belief(nn.functional.one_hot(known.clamp(min=0), size).float(), 1.0)
    if prototypes is None and len(known[given].unique()) < 2:
        return _belief(_with_known(torch.full((len(labels), size), 1 / size), known), 0.0, ())

    spectrum = Spectrum.of(embeddings)
    mixture = Mixture.of(embeddings, labels, size, spectrum)
    guesses, prompted = [], None
    if prototypes is not None:
        prompted = follow_prompts(embeddings, mixture, spectrum, prototypes, label_prototypes, seed)
        if not given.any():
            return _belief(prompted.log_probabilities.exp(), prompted.skill, prompted.doubts)
        guesses = [prompted.log_probabilities, prompted.scores]

    regression = KnownValues.of(embeddings, spectrum, mixture, known, asked, size, seed)
    skill, doubts = (prompted.skill, prompted.doubts) if prompted else (0.0, ())
    credit = LEAST_CREDIT + (1 - LEAST_CREDIT) * skill
    fitted = regression.improve(guesses, credit)
    # The mixture is not told a known row's value, or it would seem right there and be believed everywhere.
    sharpened = mixture.sharpen(fitted.softmax(1), PULL * (fitted - own_group_means(fitted, labels)))
    logits = regression.calibrated(regression.improve([sharpened, *guesses], credit))
    if clue and clue.evidence > CLUE_LEAD + logits.log_softmax(1)[clue.rows, known[clue.rows]].sum():
        logits = regression.calibrated(regression.improve([clue.log_probabilities, logits]))
        probabilities = _with_known(logits.softmax(1), known)
        return replace(_belief(probabilities, _expected_skill(probabilities, labels), ()), clue=clue.name)
    probabilities = _with_known(logits.softmax(1), known)

    count, right = int(given.sum()), _expected_skill(probabilities, labels)
    if guesses and agreement(guesses[0].argmax(1), probabilities.argmax(1), size) < LEAST_AGREEMENT:
        doubts, skill = (*doubts, "contradicted"), 0.0
    elif guesses:  # a few answers are noisy too, and should not undo what the prompts have found
        share = PROMPTS_SHARE * min(1, FEW_ROWS / count)
        probabilities, right = _with_known(probabilities.lerp(guesses[0].exp(), share), known), max(right, skill)
    skill += (right - skill) * (1 - 0.5 ** (count / HALVING_ROWS))
    usual = own_group_means(probabilities, labels).argmax(1)
    if (given & (known != usual)).sum() > BREAKING_ROWS:
        doubts = tuple(doubt for doubt in doubts if doubt != "unbroken")
    return _belief(probabilities, skill, doubts)


def _belief(probabilities: Tensor, skill: float, doubts: tuple[str, ...]) -> Belief:
    chance = 1 / probabilities.shape[1]
    return Belief(probabilities, chance + (1 - chance) * skill, doubts + ("weak",) * (skill < WEAK_SKILL))


def _with_known(probabilities: Tensor, known: Tensor) -> Tensor:
    certain = nn.functional.one_hot(known.clamp(min=0), probabilities.shape[1])
    return torch.where((known == UNKNOWN)[:, None], probabilities, certain)


def _expected_skill(probabilities: Tensor, labels: Tensor) -> float:
    """The share of each group that is given its own value if the probabilities hold, averaged, and less chance."""
    size, classes = probabilities.shape[1], int(labels.max()) + 1
    right = group_sums(probabilities * nn.functional.one_hot(probabilities.argmax(1), size), labels, classes)
    counts = group_sums(probabilities, labels, classes)
    weights = counts.clamp(max=5)  # a group that may well be empty hardly counts
    share = float((right / counts.clamp(min=1e-6) * weights).sum() / weights.sum())
    return max(0.0, (share * size - 1) / (size - 1))


def next_questions(belief: Belief, labels: Tensor, excluded: Tensor, count: int, seed: int = 0) -> list[int]:
    """At most `count` rows, none of them `excluded` [n], whose values would help most. The labels take turns.

    A row is drawn in proportion to the doubt about it, where doubt about a small group counts for more. Weak groups
    also need questions about the rows that seem sure, since only those can show that they are not.
    """
    probabilities = belief.probabilities
    shares = own_group_means(probabilities, labels).clamp(min=1e-3)
    worth = (probabilities * (1 - probabilities) / shares).sum(1) + 1e-9
    worth = worth / own_group_means(worth, labels) + EXPLORATION * (1 - belief.skill)
    luck = torch.empty(len(labels)).exponential_(generator=torch.Generator().manual_seed(seed + int(excluded.sum())))
    ranked = (worth / luck).argsort(descending=True)
    ranked = ranked[~excluded[ranked]]
    turn = torch.empty_like(ranked)
    for label in labels.unique():
        own = labels[ranked] == label
        turn[own] = torch.arange(int(own.sum()))
    return ranked[turn.argsort(stable=True)[:count]].tolist()
