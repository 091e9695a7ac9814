"""Each method's head, from the embeddings of sentences."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from hf_debias.data.prompts import Confounder, Prompts
from hf_debias.encoders.backbone import Backbone, TextTower
from hf_debias.encoders.choice import load_backbone
from hf_debias.encoders.settings import DEFAULT_BACKEND, check_backend
from hf_debias.models.modeling_doublecca import Adapter, label_logits
from hf_debias.zeroshot.augmentation import augmented_sentences, waffle_sentences
from hf_debias.zeroshot.bank import BLANKS
from hf_debias.zeroshot.calibration import neutralised, orth_cali
from hf_debias.zeroshot.cca import double_cca
from hf_debias.zeroshot.classes import ImageClass, kinds_per_label, label_classes, scored_classes
from hf_debias.zeroshot.settings import Settings


@dataclass(frozen=True)
class Head:
    """`weight` [classes, contexts, d] and `bias` [classes, contexts], with the classes in the labels' order.

    Embeddings pass through the `adapter` first, if there is one.
    """

    weight: Tensor
    bias: Tensor
    kinds_per_label: list[int] | None = None
    adapter: Adapter | None = None

    def __call__(self, embeddings: Tensor) -> Tensor:
        """Logits [n, labels] of unit embeddings [n, d]."""
        return label_logits(self.scores(embeddings), self.kinds_per_label)

    def scores(self, embeddings: Tensor) -> Tensor:
        """All that the head reads from unit embeddings [n, d], as [n, classes, contexts]."""
        adapted = embeddings if self.adapter is None else self.adapter(embeddings)
        return torch.einsum("nd,czd->ncz", adapted, self.weight) + self.bias

    def blended(self, share: float, weight: Tensor, bias: Tensor) -> "Head":
        """A `share` of this head, plus a linear one with a `weight` [labels, d] and a `bias` [labels]."""
        kinds = torch.tensor(self.kinds_per_label or 1)
        weight, bias = (part.repeat_interleave(kinds, 0)[:, None] for part in (weight, bias))
        return Head(share * self.weight + weight, share * self.bias + bias, self.kinds_per_label)


@dataclass(frozen=True)
class Words:
    """All that a head is built from. `written` holds a language model's sentences for each scored class, if any."""

    prompts: Prompts
    backbone: Backbone
    sentence_encoder: TextTower | None
    written: Sequence[list[str]]
    progress: bool

    def embed(self, lists: Sequence[Sequence[str]], encoder: TextTower | None = None) -> tuple[Tensor, ...]:
        """Embeddings [n, d] of each list of texts, all encoded in one pass. The default encoder is the backbone's."""
        description = "Encoding sentences" if encoder is None else "Encoding them for DoubleCCA"
        texts = [text for texts in lists for text in texts]
        embeddings = (encoder or self.backbone.texts).encode(texts, description if self.progress else None)
        return embeddings.split([len(texts) for texts in lists])

    def group_embeddings(self, confounder: Confounder, encoder: TextTower | None = None) -> list[tuple[Tensor, ...]]:
        """For each label, the embeddings of its sentences under each of the confounder's values."""
        lists = [texts for whole in label_classes(self.prompts) for texts in whole.variants(confounder)]
        embedded, size = self.embed(lists, encoder), len(confounder.values)
        return [embedded[start : start + size] for start in range(0, len(embedded), size)]


def prototypes(embedded: Sequence[Tensor]) -> Tensor:
    """One unit vector [lists, d] along the mean of each list's embeddings."""
    return nn.functional.normalize(_means(embedded), dim=-1)


def build_head(words: Words, settings: Settings) -> Head:
    """The head of `settings.method`, as far as words decide it. That of "plain" gives the backbone's own logits."""
    classes = scored_classes(words.prompts)
    vectors = plain = prototypes(words.embed([each.prompts for each in classes]))
    leans = torch.zeros(len(classes))
    if settings.uses("waffle"):
        vectors = _means(words.embed([waffle_sentences(each, settings.seed) for each in classes]))
    if settings.uses("doublecca"):
        vectors = merged_vectors(words, _sentences(words, classes, settings), settings)
    if settings.uses("orth-cali"):
        vectors = _calibrated(words, vectors, settings)
    if settings.uses("neutral"):
        vectors, leans = neutralised(vectors, _value_means(words), words.embed([BLANKS])[0], settings.calibration)
    if settings.uses("doublecca") or settings.uses("orth-cali"):
        stretch = _contrast(plain, plain) / _contrast(vectors, plain)
        vectors, leans = vectors * stretch, leans * stretch
    by_context = vectors[:, None]
    if settings.uses("perception"):
        seen = _in_contexts(words, classes)
        # The merged vector takes the place of the class's own, and each context still moves it as it moves the prompt.
        by_context = by_context + seen - seen.mean(1, keepdim=True) if settings.uses("doublecca") else seen
    bias = torch.full(by_context.shape[:2], words.backbone.bias) + leans[:, None] * words.backbone.scale
    return Head(by_context * words.backbone.scale, bias, kinds_per_label(words.prompts))


def merged_vectors(words: Words, sentences: Sequence[Sequence[str]], settings: Settings) -> Tensor:
    """DoubleCCA's unit vectors [classes, d], from each class's sentences."""
    ours, theirs = words.embed(sentences), words.embed(sentences, words.sentence_encoder)
    # A class is the mean of its sentences. Whitening would blow up whatever is peculiar to a single prompt.
    merged = double_cca(
        prototypes(ours),
        _means(theirs),
        torch.cat(ours),
        torch.cat(theirs),
        dimensions=settings.sizes(len(sentences))[1],
        ridge=settings.ridge,
        first_only=settings.first_cca_only,
    )
    return nn.functional.normalize(merged, dim=-1)


def _sentences(words: Words, classes: Sequence[ImageClass], settings: Settings) -> list[list[str]]:
    count, _ = settings.sizes(len(classes))
    seed = None if settings.uses("neutral") else settings.seed  # random characters move the boundary's offset
    sentences = [augmented_sentences(each, words.prompts, count, seed) for each in classes]
    for texts, written in zip(sentences, words.written, strict=False):
        texts += written
    return sentences


def _calibrated(words: Words, vectors: Tensor, settings: Settings) -> Tensor:
    confounders = words.prompts.confounders
    phrases = [phrases for each in confounders for phrases in each.prompts.values()]
    # DoubleCCA has already damped the confounder, and projecting it out as well overcorrects.
    spurious = None if settings.uses("doublecca") else torch.cat(words.embed(phrases))
    equivalents = [torch.cat(values) for each in confounders for values in words.group_embeddings(each)]
    return orth_cali(vectors, spurious, equivalents, settings.calibration)


def _value_means(words: Words) -> list[Tensor]:
    """For each confounder, its values [values, d] on average over labels and phrases.

    Where a phrase moves one label's prompt otherwise than another's, that difference belongs to the labels.
    """
    return [torch.stack([*map(_means, words.group_embeddings(each))]).mean(0) for each in words.prompts.confounders]


def _in_contexts(words: Words, classes: Sequence[ImageClass]) -> Tensor:
    """Each class under each combination of confounder values, [classes, contexts, d]."""
    choices = [[(confounder, value) for value in confounder.values] for confounder in words.prompts.confounders]
    contexts = list(itertools.product(*choices))
    embedded = words.embed([each.under(context) for each in classes for context in contexts])
    return prototypes(embedded).unflatten(0, (len(classes), len(contexts)))


def _contrast(vectors: Tensor, probes: Tensor) -> Tensor:
    """How strongly a head [classes, d] tells probes [n, d] apart.

    Matching the plain prompts' contrast keeps the backbone's temperature, and so its probabilities, meaningful.
    """
    return ((probes - probes.mean(0)) @ (vectors - vectors.mean(0)).T).norm().clamp(min=1e-12)


def _means(embedded: Sequence[Tensor]) -> Tensor:
    return torch.stack([rows.mean(0) for rows in embedded])


def load_words(
    prompts: Prompts, backbone: str, sentence_encoder: str | None, *, progress: bool, backend: str = DEFAULT_BACKEND
) -> Words:
    """The prompts with their encoders. Only DoubleCCA needs a `sentence_encoder`. `backend` runs images."""
    check_backend(backend)
    loaded, second_encoder = load_backbone(backbone), None
    loaded = replace(loaded, images=replace(loaded.images, backend=backend))
    if sentence_encoder is not None:
        from hf_debias.encoders.sentences import load_sentence_encoder  # slow to import

        second_encoder = load_sentence_encoder(sentence_encoder)
    return Words(prompts, loaded, second_encoder, [], progress)
