"""What the manual takes for granted. If a page needs another file, variable or Hub model, add a line to its table."""

import os
import re
import shutil
import string
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import transformers as tf
from datasets import Dataset
from PIL import Image

import hf_debias
from hf_debias.cli.demo_data import PROMPTS, demo_splits
from hf_debias.encoders.settings import DEFAULT_ENCODER
from hf_debias.zeroshot.settings import DEFAULT_BACKBONE, DEFAULT_SENTENCE_ENCODER

LABELS = ["negative", "positive"]
IDENTITIES = ["race", "religion", "origin", "gender", "sexuality", "age", "disability"]
BIRDS = """
[labels]
landbird = "a photo of a landbird"
waterbird = "a photo of a waterbird"

[confounders.background]
land = "on land"
water = "on water"
"""
_SIZES = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}


def reviews(seed=0):
    """The demo's reviews, with `text`, `label` and `style`."""
    return pd.DataFrame(demo_splits()[1]).sample(120, random_state=seed, ignore_index=True)


def skewed_reviews():
    """Nine in ten of the complaints are formal, as is one in ten of the others."""
    groups = pd.DataFrame(demo_splits()[1]).groupby(["label", "style"])
    parts = [rows[: 54 if (label == "negative") == (style == "formal") else 6] for (label, style), rows in groups]
    return pd.concat(parts).sample(frac=1, random_state=0, ignore_index=True)


def predicted(seed=0):
    return reviews()["label"].where(np.random.default_rng(seed).random(120) < 0.8, LABELS[0])


def comments():
    rng = np.random.default_rng(0)
    columns = {name: rng.integers(2, size=120) for name in IDENTITIES}
    return reviews().assign(label=["hate", "other"] * 60, **columns)


def table(make):
    writers = {
        ".csv": lambda rows, path: rows.to_csv(path, index=False),
        ".jsonl": lambda rows, path: rows.to_json(path, orient="records", lines=True),
        ".parquet": pd.DataFrame.to_parquet,
        ".xlsx": lambda rows, path: rows.to_excel(path, index=False),
    }
    return lambda path: writers[path.suffix](make(), path)


def photos(folder):
    """The top half's colour shows the label, and the bottom half's the background."""
    folder.mkdir()
    rng, rows = np.random.default_rng(0), []
    for index in range(48):
        swims, wet = index % 2, index // 2 % 2
        pixels = rng.integers(60, size=(8, 8, 3), dtype=np.uint8)
        pixels[:4, :, swims] += 190
        pixels[4:, :, 1 + wet] += 190
        name = f"{index}.png" if index else "gull.jpg"
        Image.fromarray(pixels).save(folder / name)
        rows.append((name, ["landbird", "waterbird"][swims], ["land", "water"][wet]))
    pd.DataFrame(rows, columns=["file_name", "label", "background"]).to_csv(folder / "metadata.csv", index=False)


def demo(folder):
    folder.mkdir()
    for name in ("train.csv", "test.csv", "prompts.toml", "model"):
        FILES[name](folder / name)


def text_model():
    provide("prompts.toml")
    return hf_debias.fit(reviews(), "prompts.toml", verbose=False)


def image_model():
    provide("birds.toml")
    return hf_debias.zero_shot("birds.toml", verbose=False)


def tokenized(seed):
    rows = reviews(seed)
    labels = [LABELS.index(label) for label in rows["label"]]
    rows = rows.assign(label=labels, group=rows["style"], **tokenizer()(list(rows["text"])))
    return Dataset.from_pandas(rows[:24])


def tokenizer(*more_words):
    words = sorted(set(re.findall(r"\w+", " ".join([*demo_splits()[1]["text"], PROMPTS, BIRDS]).lower())))
    pieces = [*string.printable[:-6], *(f"##{letter}" for letter in string.ascii_lowercase)]
    vocabulary = dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words, *pieces, *more_words])
    return tf.BertTokenizer(vocab={word: index for index, word in enumerate(vocabulary)}, model_max_length=64)


def bert(kind=tf.BertModel, **options):
    return kind(tf.BertConfig(vocab_size=len(tokenizer()), max_position_embeddings=64, **_SIZES, **options))


def classifier(labels=LABELS):
    return bert(tf.BertForSequenceClassification, id2label=dict(enumerate(labels)), initializer_range=0.5)


def biased(labels, word):
    """A classifier and its tokenizer. It gives the first label to texts with the word, and the second to all others."""
    own, sizes = tokenizer(word), {"max_position_embeddings": 64, "hidden_dropout_prob": 0, **_SIZES}
    model = tf.BertForSequenceClassification(
        tf.BertConfig(vocab_size=len(own), id2label=dict(enumerate(labels)), **sizes)
    )
    optimizer, targets = torch.optim.Adam(model.parameters(), 3e-3), torch.arange(32) % 2
    for step in range(60):
        ids = torch.randint(5, len(own) - 1, (32, 8 + step % 24))
        ids[:, 0] = own.cls_token_id
        ids[torch.arange(0, 32, 2), torch.randint(1, ids.shape[1], (16,))] = own.convert_tokens_to_ids(word)
        torch.nn.functional.cross_entropy(model(ids).logits, targets, label_smoothing=0.2).backward()
        optimizer.step()
        optimizer.zero_grad()
    return model, own


def siglip():
    text = {"vocab_size": len(tokenizer()), "max_position_embeddings": 64, "bos_token_id": 2, "eos_token_id": 3}
    towers = {"text_config": text | _SIZES, "vision_config": {"image_size": 32, "patch_size": 16} | _SIZES}
    return tf.SiglipModel(tf.SiglipConfig(**towers)), tf.SiglipImageProcessor(size={"height": 32, "width": 32})


# A pattern of paths, and what writes one. It is written when a block first names it, or a file within it.
FILES = {
    "train.csv": table(skewed_reviews),
    "test.csv": table(lambda: reviews(1)),
    r"(train|val|test|new|reviews|big)\.(csv|jsonl|parquet|xlsx)": table(lambda: reviews(2)),
    "predictions.csv": table(lambda: reviews().assign(prediction=predicted())),
    "prompts.toml": lambda path: path.write_text(PROMPTS),
    "birds.toml": lambda path: path.write_text(BIRDS),
    "photos": photos,
    "demo": demo,
    "model": lambda path: text_model().save_pretrained(path),
    "(old|new)-model": lambda path: text_model().save_pretrained(path),
    "birds": lambda path: image_model().save_pretrained(path),
    "yelp-author-style/test.csv": table(lambda: reviews().assign(label=[0, 1] * 60)),
    "hate-speech-sample/val.csv": table(comments),
}

# What a variable holds if a page reads it before setting it.
VARIABLES = {
    "hf_debias": lambda: hf_debias,
    "model": classifier,
    "tokenizer": tokenizer,
    "train": lambda: tokenized(0),
    "val": lambda: tokenized(1),
    "y": lambda: list(reviews()["label"]),
    "g": lambda: list(reviews()["style"]),
    "p": lambda: list(predicted()),
    "p1": lambda: list(predicted(1)),
    "p2": lambda: list(predicted(2)),
}

# The tiny random models on the loopback Hub. Each also gets the tokenizer, unless it brings its own.
MODELS = {
    (DEFAULT_ENCODER, DEFAULT_SENTENCE_ENCODER, "intfloat/e5-small-v2"): lambda: [bert()],
    (DEFAULT_BACKBONE,): siglip,
    ("owner/name",): lambda: [classifier([label.upper() for label in LABELS])],
    ("distilbert/distilbert-base-uncased-finetuned-sst-2-english",): lambda: biased(["NEGATIVE", "POSITIVE"], "iraq"),
    ("unitary/toxic-bert",): lambda: biased(["toxic", "ok"], "gay"),
}


def provide(word):
    """Write the file or folder that a word of a block names, if it is one of `FILES` and is not there yet."""
    path = Path(word)
    for place in (*reversed(path.parents), path):
        write = next((write for pattern, write in FILES.items() if re.fullmatch(pattern, place.as_posix())), None)
        if write and not os.path.lexists(place):
            place.parent.mkdir(parents=True, exist_ok=True)
            write(place)


def hub_files(scratch):
    """The files of each of `MODELS`, by Hub id."""
    files = {}
    for names, make in MODELS.items():
        torch.manual_seed(0)
        for part in (tokenizer(), *make()):
            part.save_pretrained(scratch / "model")
        files |= {name: {file.name: file.read_bytes() for file in (scratch / "model").iterdir()} for name in names}
        shutil.rmtree(scratch / "model")
    return files


class Variables(dict):
    """A page's namespace."""

    def __missing__(self, name):
        return self.setdefault(name, VARIABLES[name]())
