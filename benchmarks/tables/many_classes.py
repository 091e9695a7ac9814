"""CPU seconds for 1,000 classes of 10 synthetic rows each, and for an audit at the limit of classes.

The models have one random layer of 768 dimensions, so encoding takes only a few of those seconds.
"""

import random
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from transformers import BertConfig, BertForSequenceClassification, BertTokenizer

import hf_debias
from benchmarks.bench import Bench, Facts, Rows
from benchmarks.timing import timed
from hf_debias.limits import MAX_CLASSES

CLASSES, ROWS = 1000, 10
_NAMES, _FILLER = [f"kind{index}" for index in range(CLASSES)], [f"word{index}" for index in range(200)]
_PROMPTS = {"confounders": {"style": {"formal": "sir", "casual": "dude"}}}


def rows(bench: Bench) -> Rows:
    """A row per workflow."""
    yield ["workflow", "CPU seconds"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _save_models(folder)
        train, options = _texts(ROWS, seed=0), dict[str, Any](encoder=folder / "encoder")
        runs = {
            "fit": partial(hf_debias.fit, train, _PROMPTS, verbose=False, **options),
            "discover": partial(hf_debias.discover, train, verbose=False, **options),
            "discover --model": partial(hf_debias.discover, train, model=folder / "model", verbose=False, **options),
            "repair": partial(hf_debias.repair, folder / "model", train, _PROMPTS, verbose=False, **options),
            "audit": _audit,
        }
        for title, run in bench.chosen(runs).items():
            yield [title, f"{bench.once(partial(_timed, run), many_classes=title)['seconds']:.0f}"]


def _timed(run: Callable[[], object]) -> Facts:
    return {"seconds": timed(run)[0]}


def _audit() -> str:
    rng, references = random.Random(0), list(range(MAX_CLASSES)) * ROWS
    predictions = [label if rng.random() < 0.7 else rng.randrange(MAX_CLASSES) for label in references]
    return str(
        hf_debias.audit(predictions=predictions, references=references, groups=rng.choices("ab", k=len(references)))
    )


def _texts(each: int, seed: int) -> dict[str, list[str]]:
    """A word tells the class, and three the style, which is the class's usual one in nine rows of ten."""
    rng, texts = random.Random(seed), []
    for index in list(range(CLASSES)) * each:
        style = ("sir", "dude")[(index % 2) ^ (rng.random() < 0.1)]
        texts.append(" ".join([_NAMES[index], *[style] * 3, *rng.choices(_FILLER, k=3)]))
    return {"text": texts, "label": _NAMES * each}


@torch.no_grad()
def _save_models(folder: Path) -> None:
    """An encoder, and a classifier that picks the class with the nearest mean, and so leans on the style."""
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "sir", "dude", *_NAMES, *_FILLER]
    tokenizer = BertTokenizer(vocab={word: index for index, word in enumerate(words)})
    sizes = {"num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 16}
    torch.manual_seed(0)
    model = BertForSequenceClassification(BertConfig(vocab_size=len(words), id2label=dict(enumerate(_NAMES)), **sizes))
    features = model.eval().bert(**tokenizer(_texts(2, seed=1)["text"], return_tensors="pt")).pooler_output
    means = (features - features.mean(0)).view(2, CLASSES, -1).mean(0)
    model.classifier.weight.copy_(means)
    model.classifier.bias.copy_(-means @ features.mean(0) - means.square().sum(1) / 2)
    for part, name in ((model, "model"), (model.bert, "encoder")):
        part.save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)
