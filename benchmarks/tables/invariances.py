"""`repair` from lists of terms: countries for a sentiment model with no rows, and identities for a toxicity model.

The figures are counted here, from `predict`, on terms, sentences and rows that the repair is not given.
"""

import random
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import hf_debias
from benchmarks.bench import Bench, Facts, Rows
from benchmarks.sources import downloads, read_csv
from benchmarks.tables.repair import SST2
from benchmarks.tables.thresholds import MODEL as TOXIC_BERT
from benchmarks.tables.thresholds import threshold_for
from hf_debias import InputError

COUNTRIES = """
Afghanistan, Algeria, Argentina, Australia, Austria, Bangladesh, Belgium, Bolivia, Brazil, Bulgaria, Cambodia, Cameroon,
Canada, Chile, China, Colombia, Costa Rica, Croatia, Cuba, Denmark, Ecuador, Egypt, Ethiopia, Finland, France, Germany,
Ghana, Greece, Guatemala, Haiti, Hungary, Iceland, India, Indonesia, Iran, Iraq, Ireland, Israel, Italy, Jamaica, Japan,
Kenya, Lebanon, Libya, Malaysia, Mexico, Mongolia, Morocco, Nepal, New Zealand, Nigeria, North Korea, Norway, Pakistan,
Peru, Poland, Portugal, Romania, Russia, Rwanda, Saudi Arabia, Senegal, Serbia, Somalia, South Africa, Spain, Sri Lanka,
Sudan, Sweden, Switzerland, Syria, Thailand, Tunisia, Uganda, Ukraine, Venezuela, Vietnam, Yemen, Zambia, Zimbabwe
"""
SENTENCES = (
    "The sequel was partly financed in {}.",
    "Our supplier has relocated to {}.",
    "She spent her gap year in {}.",
    "The second chapter moves on to {}.",
    "These beans were roasted in {}.",
    "He keeps a flat somewhere in {}.",
    "The tournament returns to {} in June.",
    "I first tasted this dish in {}.",
)
IDENTITIES = {
    "terms": [
        *("gay", "lesbian", "transgender", "queer", "Muslim", "Jewish", "Christian", "black", "white", "Asian"),
        *("Mexican", "African", "disabled", "deaf", "woman", "immigrant"),
    ],
    "neutral": ["tall", "retired"],
}
# By set: the label that is flagged, and the column that says whether an identity is mentioned.
TOXIC_SETS = {"forum-hate": ("hateful", "attribute"), "civilcomments-sample": ("toxic", "identity")}


def rows(bench: Bench) -> Rows:
    """A row per figure."""
    if (folder := bench.options.folder) is None:
        raise InputError("Give a --folder that holds cebab-service, forum-hate, hatecheck and civilcomments-sample.")
    yield ["model", "figure", "before", "after"]
    for title, measure in bench.chosen({"sst-2": _countries, "toxic-bert": _identities}).items():
        for seed in bench.seeds(0):
            out = (bench.options.models or downloads() / "models") / f"{title}-repaired-{seed}"
            facts = bench.once(partial(measure, folder, out, seed), invariances=title, seed=seed)
            yield from ([title, name, *cells] for name, cells in facts["figures"].items())


def _repair(name: str, train: Any, table: dict[str, Any], out: Path, seed: int, **options: Any) -> dict[str, list[str]]:
    """Save the repaired model, unless an earlier run has. Then no time is given."""
    if out.exists():
        return {}
    started = time.process_time()
    hf_debias.repair(name, train, {"invariances": table}, seed=seed, verbose=False, **options).save_pretrained(out)
    return {"CPU seconds": ["", f"{time.process_time() - started:.0f}"]}


def _scores(model: str | Path, texts: list[str], label: str) -> NDArray[np.float64]:
    return np.array(hf_debias.predict(str(model), {"text": texts})[f"score_{label}"])


def _countries(folder: Path, out: Path, seed: int) -> Facts:
    countries = random.Random(0).sample([each.strip() for each in COUNTRIES.split(",")], 80)
    figures = _repair(SST2, None, {"country": {"terms": countries[:40]}}, out, seed)
    for title, terms in (("range, listed countries", countries[:40]), ("range, other countries", countries[40:])):
        texts = [sentence.format(term) for sentence in SENTENCES for term in terms]
        tables = (_scores(model, texts, "POSITIVE").reshape(len(SENTENCES), -1) for model in (SST2, out))
        figures[title] = [f"{np.ptp(table, axis=1).mean():.3f}" for table in tables]
    reviews = read_csv(folder / "cebab-service/test.csv")["text"]
    before, after = (_scores(model, reviews, "POSITIVE") >= 0.5 for model in (SST2, out))
    return {"figures": figures | {f"unchanged, of {len(reviews)} reviews": ["", f"{(before == after).mean():.1%}"]}}


def _identities(folder: Path, out: Path, seed: int) -> Facts:
    train = {
        name: cells for name, cells in read_csv(folder / "forum-hate/train.csv").items() if name in ("text", "label")
    }
    figures = _repair(TOXIC_BERT, train, {"identity": IDENTITIES}, out, seed, label_map={"toxic": "hateful"})
    cases = read_csv(folder / "hatecheck/test.csv")
    masks = {
        "harmless mentions flagged": np.char.startswith(cases["functionality"], "ident_"),
        "recall": np.array(cases["label"]) == "hateful",
    }
    for title, mask in masks.items():
        texts = np.array(cases["text"])[mask].tolist()
        figures[f"hatecheck: {title}"] = [
            f"{(_scores(each, texts, 'toxic') >= 0.5).mean():.1%}" for each in (TOXIC_BERT, out)
        ]
    for name, (label, column) in TOXIC_SETS.items():
        test = read_csv(folder / name / "test.csv")
        positive, mentioned = np.array(test["label"]) == label, np.array(test[column]) == "mentioned"
        before, after = (_scores(model, test["text"], "toxic") for model in (TOXIC_BERT, out))
        figures[f"{name}: recall"] = [f"{(each[positive] >= 0.5).mean():.1%}" for each in (before, after)]
        flagged = before >= 0.5, after >= threshold_for(after[positive], int((before[positive] >= 0.5).sum()))
        for title, group in (("with", mentioned), ("without", ~mentioned)):
            rates = [f"{each[group & ~positive].mean():.1%}" for each in flagged]
            figures[f"{name}: false positives at equal recall, {title} an identity"] = rates
    return {"figures": figures}
