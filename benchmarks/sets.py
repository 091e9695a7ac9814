"""The data sets, each a folder with train.csv, val.csv and test.csv, or with three image folders of those names."""

import hashlib
import random
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from benchmarks import sources
from benchmarks.sources import SPLITS, Columns, HubSet, PlainFiles, Resampled, read_csv
from hf_debias import InputError

PROMPTS = Path(__file__).parent / "prompts"


@dataclass(frozen=True, eq=False)
class DataSet:
    """A set whose labels and first confounder are named as in its prompts file.

    `build` writes it to a folder from its public source. `derive` reads a confounder that has no column of its name.
    Beyond `limit` rows, a split is a random sample that is always the same. Test rows must have the cells in `tested`.
    """

    folder: Path
    prompts_file: str
    build: Callable[[Path], None] | None = None
    inputs: tuple[str, ...] = ("text",)
    derive: Callable[[Columns], list[str]] | None = None
    name: str = ""
    limit: int | None = None
    tested: dict[str, str] = field(default_factory=dict)
    _splits: dict[str, Columns] = field(default_factory=dict, init=False, repr=False)

    @property
    def prompts(self) -> dict[str, Any]:
        """A copy of the prompts."""
        return tomllib.loads((PROMPTS / self.prompts_file).read_text(encoding="utf-8"))

    @property
    def confounder(self) -> str:
        """The column that, with the label, makes the groups."""
        return next(iter(self.prompts["confounders"]))

    @property
    def images(self) -> bool:
        """Whether its inputs are paths of images."""
        return self.inputs == ("image",)

    @property
    def reading(self) -> dict[str, Any]:
        """The options that name its input columns."""
        return {"image_column": "image"} if self.images else {"text_column": list(self.inputs)}

    @cached_property
    def digest(self) -> str:
        """Tells a set's results from those of another draw of it, or of other prompts."""
        files = [PROMPTS / self.prompts_file, *map(self.file, SPLITS)]
        return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:12]

    def file(self, split: str) -> Path:
        """The table of one of `SPLITS`."""
        return self.folder / (f"{split}/metadata.csv" if self.images else f"{split}.csv")

    def split(self, split: str) -> Columns:
        """The inputs, the label and the confounder."""
        if split not in self._splits:
            self._splits[split] = self._read(self.file(split), self.tested if split == "test" else {})
        return dict(self._splits[split])

    def label_free(self, split: str) -> Columns:
        """The inputs and the label, so that a run cannot read the confounder."""
        return {name: cells for name, cells in self.split(split).items() if name != self.confounder}

    def _read(self, path: Path, wanted: dict[str, str]) -> Columns:
        table = read_csv(path)
        try:
            if self.images:
                table["image"] = [str(path.parent.resolve() / name) for name in table["file_name"]]
            if self.derive:
                table[self.confounder] = self.derive(table)
            rows = [row for row in range(len(table["label"])) if all(table[c][row] == v for c, v in wanted.items())]
            kept = sorted(random.Random(0).sample(rows, min(self.limit or len(rows), len(rows))))
            return {name: [table[name][row] for row in kept] for name in (*self.inputs, "label", self.confounder)}
        except KeyError as error:
            raise InputError(f"{path} has no column {error}. Check that it is the right data set.") from error


def _set(folder: str, build: Callable[[Path], None] | None = None, prompts: str = "", **others: Any) -> DataSet:
    return DataSet(Path(folder), f"{prompts or folder}.toml", build, **others)


_PAIR = "premise", "hypothesis"
_COMMENTS = Resampled(sources.comments, {"civil": "none", "toxic": "mentioned"}, (600, 100), (50, 50), 200, "identity")
_SUITE = {
    "airline-tweets": Resampled(
        sources.airline_tweets,
        {"negative": "jetblue", "neutral": "southwest", "positive": "united"},
        (251, 14),
        (63, 3),
    ),
    "crisis-type": Resampled(
        sources.crisis_tweets,
        {"affected_people": "human_induced", "other_information": "natural", "sympathy": "human_induced"},
        (360, 39),
        (90, 10),
    ),
    "politeness-site": Resampled(
        sources.requests, {"impolite": "stack_exchange", "polite": "wikipedia"}, (540, 59), (135, 15)
    ),
    "cebab-service": Resampled(
        sources.restaurant_reviews, {"bad_food": "bad_service", "good_food": "good_service"}, (200, 22), (50, 5)
    ),
    "happy-country": Resampled(sources.happy_moments, {"alone": "india", "social": "usa"}, (540, 59), (135, 15)),
    "civilcomments-sample": _COMMENTS,
}
SUITE = tuple(_SUITE)
NATURAL = "tweet-dialect", "forum-hate", "mnli-hans", "imdb-edits"
SETS = {
    **{name: _set(name, build) for name, build in _SUITE.items()},
    **{name: _set(name, inputs=_PAIR if "nli" in name else ("text",)) for name in NATURAL},
    "hans": _set("mnli-hans", None, "hans", inputs=_PAIR, tested={"source": "hans"}),
    "yelp": _set(
        "yelp-author-style",
        PlainFiles(
            f"{sources.PRIFT}/yelp-author-style",
            "19ca64f7a24c5c372b7dead5e98f100216523f2047435d31a28a1baa1c3c865f",
            "f5c8ce674e43de8818ace093cac39e59a177ba18f7fcb1627e0a731c6507dd6f",
            "2d4e68f0781bc7e89ecbe943976e1ee5d3d707d46b1d486c7600f80421f3e908",
        ),
    ),
    "beer": _set(
        "beer-concept-occurrence",
        PlainFiles(
            f"{sources.PRIFT}/beer-concept-occurrence",
            "af8e195f3c30c726d3213213504210a349d581fe55e243ee528c9a3818f4f5c4",
            "f7534715151a584b0748e7246db60391e8a6e18c93298f785bced53a6b607a06",
            "7a3339f535e1bbb5ee81eb96deff91461674d77af9026075b4890414347494c1",
        ),
        derive=lambda table: [("appearance", "aroma")[int(group) % 2] for group in table["group_ids"]],
    ),
    "civilcomments-keywords": _set("civilcomments-sample", _COMMENTS, "civilcomments-keywords"),
    "civilcomments": _set("civilcomments", sources.CIVILCOMMENTS, "civilcomments-keywords"),
    "multinli-sample": _set("multinli-sample", None, "multinli", inputs=_PAIR),
    # Its test labels are not public. The paper follows Sagawa et al., who split the training rows anew.
    "multinli": _set(
        "multinli",
        HubSet(
            "nyu-mll/multi_nli",
            "da70db2af9d09693783c3320c4249840212ee221",
            sources.sentence_pair,
            ("train", "validation_matched", "validation_mismatched"),
        ),
        inputs=_PAIR,
    ),
    "waterbirds": _set(
        "waterbirds",
        HubSet("grodino/waterbirds", "e9856c710d0da2e4029d116cdd9d5fce7cc2bc80", sources.bird),
        inputs=("image",),
    ),
    "celeba": _set(
        "celeba",
        HubSet(
            "flwrlabs/celeba",
            "2d738f56e0e7f925ea36ae7c808ea925264aacec",
            sources.face,
            ("train", "valid", "test"),
            config="img_align+identity+attr",
            training_rows=5000,
        ),
        inputs=("image",),
    ),
}


@cache
def load_set(name: str, folder: Path | None) -> DataSet:
    """One of `SETS` from its sub-folder of `folder`. Without that, it is built once, in the Hugging Face cache."""
    entry = SETS[name]
    data = replace(entry, name=name, folder=(folder or sources.downloads()) / entry.folder)
    if folder is None and data.build and not data.folder.exists():
        draft = data.folder.with_suffix(".draft")
        draft.mkdir(exist_ok=True)
        data.build(draft)
        draft.rename(data.folder)
    if missing := [path for path in map(data.file, SPLITS) if not path.is_file()]:
        otherwise = ", or none to build it from its source" if data.build else "; this project cannot build it"
        raise InputError(f"There is no {missing[0]}. Give a --folder that holds {entry.folder}{otherwise}.")
    return data
