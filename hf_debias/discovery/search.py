"""From labelled examples to ranked shortcuts, with no model to ask."""

from collections.abc import Iterator

from torch import Tensor

from hf_debias.data.rules import Keywords
from hf_debias.discovery.partitions import LEAST_AGREEMENT, Partition, prompted
from hf_debias.discovery.sample import SearchSample
from hf_debias.discovery.splits import SMALLEST_SIDE_ROWS, find_splits
from hf_debias.discovery.words import Vocabulary, WordProposer, find_word_sets, is_fixed_phrase
from hf_debias.solvers.association import (
    FALSE_ALARM_RATE,
    WEAKEST_ASSOCIATION,
    count_table,
    cramers_v,
    is_linked,
    overlap,
    partial_association,
)

# Words leave no gap to measure. This puts them below a clear split and above a vague one of the same association.
_KEYWORD_WEIGHT = 1.2
# Two strong shortcuts overlap merely by following the label. To be one finding, they must be related within labels.
_SAME_FINDING, _RELATED = 0.55, 0.2
# From this overlap on, too few rows are left to tell that.
_INSEPARABLE = 0.9
_SAME_ROWS = 0.8
_MOST_SPLITS = 25


def find_shortcuts(sample: SearchSample, count: int) -> list[Partition]:
    """At most `count` distinct partitions that go with the label, the best first."""
    labels = sample.examples.labels
    splits = find_splits(sample.embeddings, labels, sample.seed, sample.hints)
    keywords = list(_by_keywords(sample))
    phrases = [each for _, each in keywords if _is_phrase(each)]
    scored = [(split.score, _plainest(split.values, phrases)) for split in splits[:_MOST_SPLITS]]
    kept: list[Partition] = []

    def is_new(partition: Partition) -> bool:
        return not any(_repeats(partition, better, labels) for better in kept)

    for _, rough in sorted([*scored, *keywords], key=lambda entry: -entry[0]):
        if len(kept) == count or not is_new(rough):
            continue
        found = rough if rough.keywords else prompted(sample, rough.values)
        if found and found.agreement >= LEAST_AGREEMENT and overlap(found.values, labels) >= WEAKEST_ASSOCIATION:
            kept += [found] * is_new(found)
    return kept


def _by_keywords(sample: SearchSample) -> Iterator[tuple[float, Partition]]:
    examples, proposers = sample.examples, WordProposer.for_each_column(sample.examples)
    for proposer in proposers:
        vocabulary, embed = Vocabulary.of(proposer.texts), sample.encoded.encoder.embed_sentences
        tests = (2 + len(proposer.phrases)) * len(proposers)
        for words in proposer.propose(
            find_word_sets(vocabulary, examples.labels, embed, tests=len(proposers))
        ).values():
            partition = Partition.of_keywords(sample, {"with": words, "without": Keywords(())})
            counts = count_table(examples.labels, partition.values, len(examples.label_names), 2)
            if counts.sum(0).min() >= SMALLEST_SIDE_ROWS and is_linked(counts, tests=tests):
                yield _KEYWORD_WEIGHT * cramers_v(counts), partition


def _is_phrase(partition: Partition) -> bool:
    return any(isinstance(each, Keywords) and is_fixed_phrase(each) for each in partition.keywords.values())


def _plainest(values: Tensor, phrases: list[Partition]) -> Partition:
    """A split [n], or the fixed phrase that makes it. That is exact, and quotes no row."""
    same = (each for each in phrases if values.max() == 1 and overlap(each.values, values) > _SAME_ROWS)
    return next(same, Partition(values))


def _repeats(partition: Partition, better: Partition, labels: Tensor) -> bool:
    """Whether it holds much the same rows as a better one, or goes with the label only by way of that."""
    ours, theirs = partition.values, better.values
    if _is_phrase(partition) and theirs.max() > 1:  # many sides can hold two shortcuts at once
        return False
    shared = overlap(ours, theirs)
    if partial_association(ours, theirs, labels)[0] <= _RELATED:
        return shared > _INSEPARABLE
    return shared > _SAME_FINDING or partial_association(ours, labels, theirs)[1] > FALSE_ALARM_RATE
