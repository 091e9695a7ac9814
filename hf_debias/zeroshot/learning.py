"""What the user's images add to a head that was built from words."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import torch
from torch import Tensor

from hf_debias.data.examples import Examples, copy_key
from hf_debias.data.layout import Layout
from hf_debias.data.table import Table
from hf_debias.encoders.encoder import Encoded
from hf_debias.errors import listing, warn
from hf_debias.groups.doubts import faults_of_prompts, group_counts
from hf_debias.groups.evidence import Sources
from hf_debias.groups.inference import infer_groups
from hf_debias.groups.membership import Groups
from hf_debias.zeroshot.adapter import train_adapter
from hf_debias.zeroshot.balancing import balanced_head, judged_head
from hf_debias.zeroshot.fairerclip import fairer_head
from hf_debias.zeroshot.heads import Head, Words, build_head, prototypes
from hf_debias.zeroshot.images import MIN_IMAGES_PER_LABEL, Images, scarce_labels
from hf_debias.zeroshot.settings import IMAGE_METHODS, Settings


@dataclass(frozen=True)
class ImageEmbeddings:
    """The embeddings [n, d] of images to learn from, and their label ids [n] if those are to be used."""

    embeddings: Tensor
    labels: Tensor | None = None


def encode_examples(images: Images, words: Words) -> ImageEmbeddings:
    """The readable images, without copies, encoded by the backbone."""
    embeddings, rows = images.encode(words.backbone.images, progress=words.progress)
    labels = torch.zeros_like(rows) if images.labels is None else images.labels[rows]
    keys = zip((copy_key(images.sources[row]) for row in rows.tolist()), labels.tolist(), strict=True)
    distinct = sorted({key: place for place, key in enumerate(keys)}.values())
    return ImageEmbeddings(embeddings[distinct], None if images.labels is None else labels[distinct])


def learned_head(words: Words, settings: Settings, examples: ImageEmbeddings | None, record: dict[str, Any]) -> Head:
    """The method's head, after what it learns from the `examples`, if any. What was done goes into `record`."""
    head = build_head(words, settings)
    if examples is None:
        return head
    embeddings, guessed, seed = examples.embeddings, examples.labels is None, settings.seed
    labels = head(embeddings).argmax(1) if examples.labels is None else examples.labels
    if scarce := scarce_labels(labels, words.prompts):
        warn(
            f"Fewer than {MIN_IMAGES_PER_LABEL} images {'were predicted as' if guessed else 'can be read of'} "
            f"{listing(scarce)}, so the images are not used and the model rests on the prompts alone. Add such images, "
            "or reword their prompts."
        )
        if settings.method in IMAGE_METHODS:
            record["method"] = settings.method.rpartition("+")[0] or "plain"
        return head
    groups, counts = _groups(embeddings, labels, words, seed, guessed=guessed)
    supervision = "unlabeled images" if guessed else "labeled images"
    record |= {"supervision": supervision, "images": len(labels), "inferred_groups": counts}
    if settings.uses("fairerclip"):
        prompts = prototypes(words.embed(list(words.prompts.labels.values())))
        return fairer_head(embeddings, labels, groups.values.unbind(1), prompts, seed=seed)
    if settings.uses("adapter"):
        ids = groups.ids if groups.sizes else None
        adapter, record["adapter_epoch"] = train_adapter(
            embeddings, labels, ids, head, seed=seed, progress=words.progress
        )
        return replace(head, adapter=adapter)
    if guessed:  # such labels cannot judge the words that guessed them
        return balanced_head(head, embeddings, groups, guessed=True, seed=seed, progress=words.progress)
    head, race = judged_head(head, embeddings, groups, seed=seed, progress=words.progress)
    record["race"] = asdict(race)
    return head


def _groups(
    embeddings: Tensor, labels: Tensor, words: Words, seed: int, *, guessed: bool
) -> tuple[Groups, dict[str, Any]]:
    """The groups as `fit` infers them from prompts, and their sizes by confounder, label and value."""
    # The user's table stays behind, so that no confounder column can be read.
    table, names = Table.from_columns("the images", {}), list(words.prompts.labels)
    examples = Examples(table, Layout(image_column="image"), [None] * len(labels), labels, names)
    encoder = replace(words.backbone.images, sentences=words.backbone.texts.encode)
    sources = Sources(words.prompts)
    groups = infer_groups(sources.read(examples), Encoded(examples, embeddings, encoder), sources, seed)
    counts = {}
    for each in groups.memberships:
        name, values, sizes = each.confounder.name, each.confounder.values, group_counts(examples, each)
        # Guessed labels follow the words by construction, so their likeness to a confounder's phrases is no fault.
        doubts = tuple(doubt for doubt in each.belief.doubts if not (guessed and doubt == "label"))
        for fault in faults_of_prompts(examples, replace(each, belief=replace(each.belief, doubts=doubts))):
            warn(fault)
        if unused := [value for value, size in zip(values, sizes.sum(0), strict=True) if not size]:
            warn(f"No image was given the {name} {listing(unused)}. Add such images, or reword its phrases.")
        rows = (dict(zip(values, row, strict=True)) for row in sizes.tolist())
        counts[name] = dict(zip(names, rows, strict=True))
    return groups, counts
