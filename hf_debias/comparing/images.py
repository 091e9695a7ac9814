"""The zero-shot image methods on one encoding of the images."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hf_debias.comparing.trials import Trials, run_trials
from hf_debias.data.images import image_sources
from hf_debias.data.prompts import Prompts
from hf_debias.data.table import Table
from hf_debias.data.tables import read_table
from hf_debias.encoders.settings import DEFAULT_BACKEND
from hf_debias.errors import InputError, listing, warn
from hf_debias.judging.candidates import BIASES_ONLY
from hf_debias.judging.judge import Judge
from hf_debias.judging.statistics import JudgedRows
from hf_debias.zeroshot.heads import Head, Words, load_words
from hf_debias.zeroshot.images import Images, label_names, read_unlabeled
from hf_debias.zeroshot.learning import ImageEmbeddings, encode_examples, learned_head
from hf_debias.zeroshot.settings import (
    DEFAULT_BACKBONE,
    DEFAULT_SENTENCE_ENCODER,
    METHODS,
    Settings,
    Supervision,
    allowed_methods,
    check_prompts,
    check_settings,
    default_method,
)


@dataclass(frozen=True)
class _Run:
    """One row of the comparison."""

    method: str
    without_kinds: bool = False
    with_images: bool = False

    @property
    def name(self) -> str:
        return self.method + " without kinds" * self.without_kinds + " with unlabeled images" * self.with_images

    def head(self, words: Words, examples: ImageEmbeddings | None, seed: int) -> Head:
        if self.without_kinds:
            words = replace(words, prompts=replace(words.prompts, kinds={}))
        return learned_head(words, Settings(self.method, seed=seed), examples if self.with_images else None, {})


def run_image_trials(
    data: Any,
    prompts: Prompts,
    *,
    unlabeled: Any = None,
    methods: Sequence[str] | None = None,
    seeds: Sequence[int],
    backbone: str | None = None,
    sentence_encoder: str | None = None,
    backend: str = DEFAULT_BACKEND,
    label_column: str = "label",
    image_column: str | None = None,
    encoding: str | None = None,
    with_groups: bool = True,
    verbose: bool = True,
) -> Trials:
    """What `zero_shot` would predict for the readable images of `data`, with each method and seed.

    `methods` defaults to all that the prompts allow. If there are kinds, "plain" also runs without them, as the
    baseline. `unlabeled` images add a trial for FairerCLIP and the default method, or for each method that was named.
    """
    check_prompts(prompts)
    runs = _plan(prompts, methods, seeds, has_images=unlabeled is not None)
    expected = [label_column, *(each.name for each in prompts.confounders)]
    table = data if isinstance(data, Table) else read_table(data, expect=expected, split="test", encoding=encoding)
    references, groups = label_names(table, prompts, label_column), _groups(table, prompts) if with_groups else {}
    images = Images(table, image_sources(table, image_column))
    more_images = None if unlabeled is None else read_unlabeled(unlabeled, prompts, image_column, encoding)

    needs_second = any(Settings(run.method).uses("doublecca") for run in runs)
    second = (sentence_encoder or DEFAULT_SENTENCE_ENCODER) if needs_second else None
    words = load_words(prompts, backbone or DEFAULT_BACKBONE, second, progress=verbose, backend=backend)
    embeddings, rows = images.encode(words.backbone.images, progress=verbose)
    embeddings, kept = embeddings[rows.argsort()], sorted(rows.tolist())
    examples = None if more_images is None else encode_examples(more_images, words)

    words, labels = replace(words, progress=False), list(prompts.labels)
    references = [references[row] for row in kept]
    groups = {name: [values[row] for row in kept] for name, values in groups.items()}

    def score(run: _Run, seed: int) -> tuple[Tensor, str]:
        return run.head(words, examples, seed)(embeddings), "none"

    def with_biases_moved(seed: int) -> tuple[Tensor, str]:
        """These methods have no training rows, so each fold of the evaluation rows sets the others' biases."""
        ids = torch.tensor(list(map(labels.index, references)))
        values = [torch.tensor(np.unique(each, return_inverse=True)[1]) for each in groups.values()]
        rows = JudgedRows(ids, [nn.functional.one_hot(each).float() for each in values], torch.ones(len(ids)), seed)
        return Judge(rows).with_biases_moved(score(_Run("plain"), seed)[0]), "eval (folds)"

    calls: dict[str, Callable[[int], tuple[Tensor, str]]] = {run.name: partial(score, run) for run in runs}
    if with_groups:  # otherwise the methods that learn from labels bring their own
        calls[BIASES_ONLY] = with_biases_moved
    # What a head changes is which part of an image is read.
    shown = max(reversed(runs), key=lambda run: run.method == default_method(prompts))
    scores = shown.head(words, examples, int(seeds[0])).scores(embeddings).flatten(1)
    views = {"Image embeddings": embeddings.numpy(), f"Their class scores under {shown.name}": scores.numpy()}
    return Trials(run_trials(calls, seeds, labels, progress=verbose), references, groups, views)


def _plan(prompts: Prompts, methods: Sequence[str] | None, seeds: Sequence[int], *, has_images: bool) -> list[_Run]:
    images: Supervision = "unlabeled" if has_images else None
    chosen = allowed_methods(prompts, images) if methods is None else list(dict.fromkeys(methods))
    if not chosen or not len(seeds):
        raise InputError("There is nothing to compare. Give at least one method and one seed.")
    undescribed = replace(prompts, descriptions={})  # here it is no surprise that only some methods read them
    for method in chosen:
        for seed in seeds:
            check_settings(Settings(method, seed=int(seed)), undescribed, has_language_model=False, images=images)
    runs = [_Run(method) for method in chosen if method in METHODS]
    if prompts.kinds and "plain" in chosen:
        runs.insert(0, _Run("plain", without_kinds=True))
    if has_images:
        learning = chosen if methods else ["fairerclip", default_method(prompts)]
        runs += [_Run(method, with_images=True) for method in learning]
    return runs


def _groups(table: Table, prompts: Prompts) -> dict[str, list[str]]:
    if not prompts.confounders:
        warn(f"{prompts.source} has no [confounders.NAME] table, so the worst group is just the worst label.")
        return {"images": ["all"] * len(table)}
    missing = [each.name for each in prompts.confounders if table.find(each.name) is None]
    if len(missing) == len(prompts.confounders):
        raise InputError(
            f"{table.name} has no column {listing(missing)}, so its groups are unknown; its columns are "
            f"{listing(table.columns)}. Add the confounder's column to a metadata.csv, or name [confounders.NAME] "
            "after it."
        )
    if missing:
        warn(f"{table.name} has no column {listing(missing)}, so the groups are by the other confounders alone.")
    return {
        each.name: table.values(each.name, "", each.values) for each in prompts.confounders if each.name not in missing
    }
