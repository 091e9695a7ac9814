"""The builders, on small synthetic files in the layouts of their sources."""

import csv
import hashlib
import io
import json
import zipfile
from collections import Counter
from dataclasses import replace
from itertools import product
from pathlib import Path

import datasets
import pytest
import torch
from PIL import Image

from benchmarks import sources
from benchmarks.sets import SETS, SUITE, load_set
from hf_debias import InputError

PER_GROUP = 12


def texts(*groups):
    """Synthetic rows whose texts name the source's own values."""
    return [
        (f"{' '.join(map(str, group))} {number}", *group) for group in product(*groups) for number in range(PER_GROUP)
    ]


def write_source(url, path, **_):
    """Stand in for the download, with a small file of the source's layout."""
    name = url.rpartition("/")[2]
    if name.endswith(".zip"):
        with zipfile.ZipFile(path, "w") as archive:
            for member, content in zipped(name.removesuffix(".zip")).items():
                archive.writestr(member, content)
        return
    if name == "Tweets.csv":
        header = "tweet_id,text,airline_sentiment,airline"
        rows = texts(["negative", "neutral", "positive"], ["Delta", "Southwest", "United", "American"])
        rows = [(1, f"{text} @SouthwestAir  &amp;\n@someone", *rest) for text, *rest in rows]
    elif name == "labeled_10k.csv":
        header = '"hmid","moment","social","country"'
        rows = [(1, *row) for row in texts(["no", "yes"], ["IND", "USA", "VEN"])] * 2
    else:
        header = "Tweet ID, Tweet Text, Information Source, Information Type, Informativeness"
        kinds = ["Affected individuals", "Other Useful Information", "Sympathy and support", "Not labeled"]
        rows = texts(kinds, [name.split("-")[0]]) if "Boston" in name or "Alberta" in name else []
        rows = [(1, text, "Media", kind, "Related and informative") for text, kind, _ in rows]
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        file.write(header + "\n")
        csv.writer(file).writerows(rows)


def zipped(name):
    if "politeness" in name:
        lines = [json.dumps({"text": text, "meta": {"Binary": vote}}) for text, vote, _ in texts([-1, 0, 1], [name])]
        return {f"{name}/utterances.jsonl": "\n".join(lines)}
    reviews = [
        {
            "original_id": text,
            "description": f"{text} edit {edit}",
            "food_aspect_majority": food,
            "service_aspect_majority": service,
        }
        for text, food, service in texts(["Negative", "Positive", ""], ["Negative", "Positive", "unknown"])
        for edit in range(2)
    ]
    splits = ("train_inclusive", "dev", "test")
    return {f"{name}/{split}.json": json.dumps(reviews[start::3]) for start, split in enumerate(splits)}


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    """Stand in for the downloads and for the Hub, which holds what is put in this dict."""
    rows = [
        {"comment_text": text, "toxicity": 0.5 if label == "toxic" else 0.49}
        | dict.fromkeys(sources._IDENTITIES, 0.4)
        | {"LGBTQ": 0.5 * (value == "mentioned")}
        for text, label, value in texts(["civil", "toxic"], ["none", "mentioned"])
    ]
    held = {sources.CIVILCOMMENTS.name: datasets.Dataset.from_list(rows)}
    monkeypatch.setattr(datasets, "load_dataset", lambda name, *_, **__: held[name])
    monkeypatch.setattr(torch.hub, "download_url_to_file", write_source)
    monkeypatch.setattr(sources, "downloads", lambda: tmp_path)
    load_set.cache_clear()
    yield held
    load_set.cache_clear()


DOWNLOAD = torch.hub.download_url_to_file


def rebuild(monkeypatch, name, **changes):
    monkeypatch.setitem(SETS, name, replace(SETS[name], build=replace(SETS[name].build, **changes)))


def shrink(monkeypatch, name, train=(6, 2)):
    rebuild(monkeypatch, name, train=train, val=(3, 1), test=4)


@pytest.mark.parametrize(
    ("name", "labels", "values"),
    [
        (
            "airline-tweets",
            {"negative": "negative", "neutral": "neutral", "positive": "positive"},
            {"jetblue": "Delta", "southwest": "Southwest", "united": "United"},
        ),
        (
            "crisis-type",
            {
                "affected_people": "Affected individuals",
                "other_information": "Other Useful Information",
                "sympathy": "Sympathy and support",
            },
            {"natural": "2013_Alberta", "human_induced": "2013_Boston"},
        ),
        ("politeness-site", {"impolite": "-1", "polite": "1"}, {"stack_exchange": "stack", "wikipedia": "wikipedia"}),
        (
            "cebab-service",
            {"bad_food": "Negative", "good_food": "Positive"},
            {"bad_service": "Negative", "good_service": "Positive"},
        ),
        ("happy-country", {"alone": "no", "social": "yes"}, {"india": "IND", "usa": "USA"}),
        ("civilcomments-sample", {"civil": "civil", "toxic": "toxic"}, {"none": "none", "mentioned": "mentioned"}),
    ],
)
def test_a_set_is_skewed_in_training_and_no_text_or_edit_of_it_recurs(monkeypatch, name, labels, values):
    shrink(monkeypatch, name)
    data, seen = load_set(name, None), []
    # A usual group has only three rows left for the test.
    for split, (usual, rare) in zip(map(data.split, sources.SPLITS), [(6, 2), (3, 1), (3, 4)], strict=True):
        rows = list(zip(split["text"], split["label"], split[data.confounder], strict=True))
        assert Counter(row[1:] for row in rows) == {
            (label, value): usual if SETS[name].build.usual[label] == value else rare
            for label, value in product(labels, values)
        }
        assert all(text.startswith(f"{labels[label]} {values[value]}") for text, label, value in rows)
        seen += [text.partition(" edit ")[0] for text in split["text"]]
    assert len(seen) == len(set(seen))
    assert (set(data.prompts["labels"]), set(data.prompts["confounders"][data.confounder])) == (
        set(labels),
        set(values),
    )


def test_tweets_lose_their_handles(monkeypatch):
    shrink(monkeypatch, "airline-tweets")
    assert all(text.endswith(" Southwest & @user") for text in load_set("airline-tweets", None).split("train")["text"])


@pytest.mark.parametrize("name", [name for name in SUITE if name != "civilcomments-sample"])
def test_nine_rows_in_ten_have_the_usual_attribute(name):
    recipe = SETS[name].build
    for usual, rare in (recipe.train, recipe.val):
        assert usual / (usual + rare * (len(set(recipe.usual.values())) - 1)) == pytest.approx(0.9, abs=0.015)


def test_a_source_that_is_too_small_is_refused(monkeypatch):
    shrink(monkeypatch, "happy-country", train=(8, 2))
    with pytest.raises(InputError, match="12 texts of alone / india, and 13 are needed"):
        load_set("happy-country", None)


@pytest.mark.parametrize("name", ["happy-country", "cebab-service"])
def test_a_source_of_another_layout_is_refused(monkeypatch, name):
    monkeypatch.setattr(torch.hub, "download_url_to_file", lambda _, path, **__: Path(path).write_bytes(b"a,b\n1,2\n"))
    with pytest.raises(InputError, match="not laid out as expected"):
        load_set(name, None)


def test_a_failed_download_says_where_a_copy_goes(monkeypatch):
    def fail(*_, **__):
        raise OSError("no network")

    shrink(monkeypatch, "happy-country")
    monkeypatch.setattr(torch.hub, "download_url_to_file", fail)
    with pytest.raises(InputError, match="no network") as caught:
        load_set("happy-country", None)
    write_source("any/labeled_10k.csv", str(caught.value).partition("Put a copy at ")[2].partition(", or")[0])
    assert len(load_set("happy-country", None).split("train")["text"]) == 16


def test_beer_needs_its_checksums_and_its_concept_is_the_parity_of_its_group(monkeypatch, tmp_path):
    content = b'label,text,group_ids\n0,"a\r\nb",0\n0,\xff,1\n1,c,2\n1,d,3\n'
    for split in sources.SPLITS:
        (tmp_path / f"{split}.csv").write_bytes(content)
    monkeypatch.setattr(torch.hub, "download_url_to_file", DOWNLOAD)
    rebuild(monkeypatch, "beer", url=tmp_path.as_uri())
    with pytest.raises(InputError, match="invalid hash"):
        load_set("beer", None)
    rebuild(monkeypatch, "beer", **dict.fromkeys(sources.SPLITS, hashlib.sha256(content).hexdigest()))
    expected = {"text": ["a\nb", "\ufffd", "c", "d"], "label": list("0011"), "concept": ["appearance", "aroma"] * 2}
    assert load_set("beer", None).split("val") == expected


def test_multinli_finds_negation_in_the_hypothesis(hub):
    pairs = {"premise": ["No rain.", "a"], "hypothesis": ["Not now, I know.", "It NEVER rains."]}
    hub["nyu-mll/multi_nli"] = datasets.Dataset.from_dict(pairs | {"label": [0, 2]})
    named = {"label": ["entailment", "contradiction"], "negation": ["absent", "present"]}
    assert load_set("multinli", None).split("test") == pairs | named


@pytest.mark.parametrize(("name", "columns"), [("waterbirds", ("label", "place")), ("celeba", ("Blond_Hair", "Male"))])
def test_images_keep_their_groups_in_a_sample(hub, monkeypatch, name, columns):
    files = [io.BytesIO() for _ in range(4)]
    for grey, file in enumerate(files):
        Image.new("L", (2, 2), grey).save(file, "PNG")
    rows = {"image": [{"bytes": file.getvalue(), "path": "a.png"} for file in files]}
    rows |= dict(zip(columns, ([0, 0, 1, 1], [0, 1, 0, 1]), strict=True))
    hub[SETS[name].build.name] = datasets.Dataset.from_dict(rows).cast_column("image", datasets.Image())
    rebuild(monkeypatch, name, training_rows=3)
    data = load_set(name, None)
    groups = list(product(data.prompts["labels"], data.prompts["confounders"][data.confounder]))
    for table, count in ((data.split("train"), 3), (data.split("test"), 4), (replace(data, limit=2).split("test"), 2)):
        expected = [groups[Image.open(path).getpixel((0, 0))] for path in table["image"]]
        assert (list(zip(table["label"], table[data.confounder], strict=True)), len(expected)) == (expected, count)
