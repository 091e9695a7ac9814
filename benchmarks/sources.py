"""Building the sets from their public sources. Each reader's docstring gives the credit and the terms.

The published figures come from ready splits that this code did not draw. A rebuilt set has the same groups and the
same training sizes, but other rows, so its figures will differ: a group of 150 moves by about 4 points by chance.

The builders have run only on small synthetic files of the sources' layouts, and never on a download. The layouts of
CrisisLex and HappyDB were read from a file of each at the pinned commit. The others come from their documentation or
from public code that reads them. Only Yelp and Beer have checksums, and the airline tweets and the politeness corpus
have no pinned version.
"""

import csv
import hashlib
import html
import json
import random
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from typing import Any

from hf_debias import InputError

Columns = dict[str, list[Any]]
Record = dict[str, Any]
Row = tuple[str, str | None, str | None]
"""A text, its label and its attribute. None stands for one that the set leaves out."""

SPLITS = ("train", "val", "test")
_GITHUB = "https://raw.githubusercontent.com"
PRIFT = (
    f"{_GITHUB}/yuqing-zhou/Causal-Learning-For-Robust-Classifier/"
    "e7275a909c9b8b8f8c651f04a8f88175af927ca8/data/datasets"
)
_IDENTITIES = ("male", "female", "LGBTQ", "christian", "muslim", "other_religions", "black", "white")
_AIRLINES = f"{_GITHUB}/fastforwardlabs/airline-sentiment/HEAD/data/Tweets.csv"
_CRISES = f"{_GITHUB}/sajao/CrisisLex/f8f71376afbe72868ddcadec227e78b159e43c28/data/CrisisLexT26"
_CEBAB = f"{_GITHUB}/CEBaBing/CEBaB/2a5d2896bd18a5cc30b95e89a45095241954577d/CEBaB-v1.1.zip"
_HAPPY = f"{_GITHUB}/kj2013/claff-happydb/634dc1d61d1aae6cec1d3277f58c88ca7b1be2f9/data/TRAIN/labeled_10k.csv"
_CONVOKIT = "https://zissou.infosci.cornell.edu/convokit/datasets"
_EVENTS = {
    "natural": (
        "2012_Colorado_wildfires",
        "2012_Philipinnes_floods",
        "2012_Typhoon_Pablo",
        "2013_Alberta_floods",
        "2013_Australia_bushfire",
        "2013_Bohol_earthquake",
        "2013_Colorado_floods",
        "2013_Manila_floods",
        "2013_Queensland_floods",
        "2013_Typhoon_Yolanda",
    ),
    "human_induced": (
        "2013_Boston_bombings",
        "2013_Glasgow_helicopter_crash",
        "2013_LA_airport_shootings",
        "2013_NY_train_crash",
        "2013_Savar_building_collapse",
        "2013_West_Texas_explosion",
    ),
}


@dataclass(frozen=True)
class PlainFiles:
    """One CSV file per split under `url`, with its SHA-256."""

    url: str
    train: str
    val: str
    test: str

    def __call__(self, folder: Path) -> None:
        """Download them."""
        for split in SPLITS:
            _download(f"{self.url}/{split}.csv", folder / f"{split}.csv", getattr(self, split))


@dataclass(frozen=True)
class HubSet:
    """A data set on the Hub at one commit, its names for the `SPLITS`, and how to `convert` a row."""

    name: str
    revision: str
    convert: Callable[[Record], Record]
    splits: Sequence[str] = ("train", "validation", "test")
    config: str | None = None
    training_rows: int | None = None

    def records(self, split: str) -> Iterator[Record]:
        """A split's rows, with images as their files' bytes."""
        import datasets

        theirs = self.splits[SPLITS.index(split)]
        try:
            rows = datasets.load_dataset(self.name, self.config, split=theirs, revision=self.revision)
        except Exception as error:  # the library raises many unrelated kinds
            raise InputError(f"Cannot load {self.name} ({error}). Check your connection, or give --folder.") from error
        if "image" in rows.column_names:
            rows = rows.cast_column("image", datasets.Image(decode=False))
        if split == "train" and self.training_rows and len(rows) > self.training_rows:
            rows = rows.select(sorted(random.Random(0).sample(range(len(rows)), self.training_rows)))
        return map(self.convert, rows)

    def __call__(self, folder: Path) -> None:
        """Write each split as a CSV file, or as a folder of images."""
        for split in SPLITS:
            records, table = [], folder / f"{split}.csv"
            for number, record in enumerate(self.records(split)):
                if image := record.pop("image", None):
                    table = folder / split / "metadata.csv"
                    table.parent.mkdir(exist_ok=True)
                    record["file_name"] = f"{number}{Path(image['path'] or '').suffix or '.jpg'}"
                    table.with_name(record["file_name"]).write_bytes(image["bytes"])
                records.append(record)
            write_csv(table, list(records[0]), [list(each.values()) for each in records])


@dataclass(frozen=True)
class Resampled:
    """A source, each label's `usual` attribute, and by split the rows of a usual and of a rare group."""

    source: Callable[[], Iterable[Row]]
    usual: Mapping[str, str]
    train: tuple[int, int]
    val: tuple[int, int]
    test: int = 150
    column: str = "attribute"

    def __call__(self, folder: Path) -> None:
        """Draw the splits, always the same."""
        rng, groups = random.Random(0), self._texts_by_group()
        splits: dict[str, list[Row]] = {split: [] for split in SPLITS}
        for label, usual in self.usual.items():
            for value in sorted(set(self.usual.values())):
                texts, is_rare = groups[label, value], value != usual
                sizes = {"train": self.train[is_rare], "val": self.val[is_rare], "test": self.test}
                least = sum(sizes.values()) - self.test // 2  # a test group may be short, by up to half
                if len(texts) < least:
                    raise InputError(
                        f"The source has {len(texts)} texts of {label} / {value}, and {least} are needed. "
                        "Give a --folder of ready splits."
                    )
                rng.shuffle(texts)
                for split, size in sizes.items():
                    splits[split] += [(text, label, value) for text in texts[:size]]
                    del texts[:size]
        for split, rows in splits.items():
            write_csv(folder / f"{split}.csv", ["text", "label", self.column], rng.sample(rows, len(rows)))

    def _texts_by_group(self) -> dict[tuple[str, str], list[str]]:
        """Each text counts once, so that none is in two splits."""
        try:
            rows = {_clean(text): (label, value) for text, label, value in self.source() if text and label and value}
        except (KeyError, json.JSONDecodeError, zipfile.BadZipFile, csv.Error) as error:
            raise InputError(
                f"The source is not laid out as expected ({error}). Give a --folder of ready splits."
            ) from error
        groups = defaultdict(list)
        for text in filter(None, rows):
            groups[rows[text]].append(text)
        return groups


def airline_tweets() -> Iterator[Row]:
    """Twitter US Airline Sentiment (CrowdFlower 2015; CC-BY-NC-SA-4.0), with three airlines' handles as names."""
    airlines = {"Delta": "jetblue", "Southwest": "southwest", "United": "united"}  # JetBlue is filed under Delta
    names = {"jetblue": "JetBlue", "southwestair": "Southwest", "united": "United"}
    for row in _csv_rows(_AIRLINES):
        text = re.sub(r"@(\w+)", lambda handle: names.get(handle[1].lower(), handle[0]), row["text"])
        yield text, row["airline_sentiment"], airlines.get(row["airline"])


def crisis_tweets() -> Iterator[Row]:
    """CrisisLexT26 (Olteanu et al. 2015; MIT), from events where English is spoken."""
    kinds = {
        "Affected individuals": "affected_people",
        "Other Useful Information": "other_information",
        "Sympathy and support": "sympathy",
    }
    for cause, events in _EVENTS.items():
        for event in events:
            for row in _csv_rows(f"{_CRISES}/{event}/{event}-tweets_labeled.csv"):
                yield row["Tweet Text"], kinds.get(row["Information Type"]), cause


def requests() -> Iterator[Row]:
    """The Stanford Politeness Corpus (Danescu-Niculescu-Mizil et al. 2013; research use), as ConvoKit has it."""
    for site in ("stack_exchange", "wikipedia"):
        corpus = f"{site.replace('_', '-')}-politeness-corpus"
        for line in _member(f"{_CONVOKIT}/{corpus}/{corpus}.zip", f"{corpus}/utterances.jsonl").splitlines():
            if line.strip():
                request = json.loads(line)
                yield request["text"], {-1: "impolite", 1: "polite"}.get(request["meta"]["Binary"]), site


def restaurant_reviews() -> Iterator[Row]:
    """CEBaB (Abraham et al. 2022; CC-BY-4.0). One version of each review, or the test would hold edits of `train`."""
    words = {"Negative": "bad", "Positive": "good"}
    versions: dict[str, list[Row]] = {}
    for split in ("train_inclusive", "dev", "test"):
        for review in json.loads(_member(_CEBAB, f"CEBaB-v1.1/{split}.json")):
            food, service = (words.get(review[f"{aspect}_aspect_majority"]) for aspect in ("food", "service"))
            if food and service:
                row = review["description"], f"{food}_food", f"{service}_service"
                versions.setdefault(review["original_id"], []).append(row)
    return map(random.Random(0).choice, versions.values())


def happy_moments() -> Iterator[Row]:
    """HappyDB (Asai et al. 2018) with the CL-Aff labels (Jaidka et al. 2019); research use."""
    labels, countries = {"no": "alone", "yes": "social"}, {"IND": "india", "USA": "usa"}
    for row in _csv_rows(_HAPPY):
        yield row["moment"], labels.get(row["social"]), countries.get(row["country"])


def comments() -> Iterator[Row]:
    """The training rows of CivilComments."""
    return ((row["text"], row["label"], row["identity"]) for row in CIVILCOMMENTS.records("train"))


def comment(row: Record) -> Record:
    """CivilComments (Borkan et al. 2019; CC0). As in WILDS (Koh et al. 2021), half of the votes are a majority."""
    label = "toxic" if row["toxicity"] >= 0.5 else "civil"
    identity = "mentioned" if any(row[name] >= 0.5 for name in _IDENTITIES) else "none"
    return {"text": row["comment_text"], "label": label, "identity": identity}


CIVILCOMMENTS = HubSet("pietrolesci/civilcomments-wilds", "c227534cc0a34cf21db6a0bf0edd0f9050c8b305", comment)


def sentence_pair(row: Record) -> Record:
    """MultiNLI (Williams et al. 2018; CC-BY, CC-BY-SA and MIT), with the negation words of Sagawa et al. 2020."""
    label = ("entailment", "neutral", "contradiction")[row["label"]]
    negation = "present" if re.search(r"\b(no|never|nobody|nothing)\b", row["hypothesis"], re.I) else "absent"
    return {"premise": row["premise"], "hypothesis": row["hypothesis"], "label": label, "negation": negation}


def bird(row: Record) -> Record:
    """Waterbirds (Sagawa et al. 2020; non-commercial research and education)."""
    label, background = ("landbird", "waterbird")[row["label"]], ("land", "water")[row["place"]]
    return {"image": row["image"], "label": label, "background": background}


def face(row: Record) -> Record:
    """CelebA (Liu et al. 2015; non-commercial research)."""
    label, gender = ("dark", "blond")[row["Blond_Hair"]], ("female", "male")[row["Male"]]
    return {"image": row["image"], "label": label, "gender": gender}


def downloads() -> Path:
    """Where downloads and built sets are kept."""
    from huggingface_hub import cached_assets_path

    return cached_assets_path("hf_debias", "benchmarks")


def read_csv(path: Path) -> Columns:
    """A file's columns, with the very texts that hf_debias reads from it. Yelp has a few broken bytes."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        reader = csv.DictReader(file)
        rows = list(reader)
        return {name: [row[name] for row in rows] for name in reader.fieldnames or ()}


def write_csv(path: Path, headings: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    """Write a table."""
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([headings, *rows])


def _download(url: str, path: Path, checksum: str | None = None) -> None:
    import torch.hub

    try:
        torch.hub.download_url_to_file(url, str(path), hash_prefix=checksum)  # renames only what has passed the check
    except (HTTPException, OSError, RuntimeError) as error:
        by_hand = "Try again" if checksum else f"Put a copy at {path}"
        raise InputError(f"Cannot fetch {url} ({error}). {by_hand}, or give a --folder of ready splits.") from error


def _fetch(url: str) -> Path:
    path = downloads() / hashlib.sha256(url.encode()).hexdigest()[:16] / url.rpartition("/")[2]
    if not path.is_file():
        path.parent.mkdir(exist_ok=True)
        _download(url, path)
    return path


def _clean(text: str) -> str:
    """One line, without HTML entities or people's handles."""
    return " ".join(re.sub(r"@\w+", "@user", html.unescape(text)).split())


def _csv_rows(url: str) -> Iterator[dict[str, str]]:
    with _fetch(url).open(encoding="utf-8-sig", errors="replace", newline="") as file:
        yield from csv.DictReader(file, skipinitialspace=True)  # CrisisLex has a space after each heading's comma


def _member(url: str, name: str) -> bytes:
    with zipfile.ZipFile(_fetch(url)) as archive:
        return archive.read(name)
