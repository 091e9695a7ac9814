"""What users saved with a release opens, whole. tests/models/format_N holds a model of each kind and format."""

import json
import sqlite3
from contextlib import closing
from importlib import import_module

import pandas as pd
import pytest
import torch
import transformers
from safetensors.torch import load_file

import hf_debias
from tests.release.saved import (
    ANSWERED,
    LATEST,
    OBJECTIVES,
    PROMPTS,
    RELEASES,
    adam_steps,
    columns,
    fine_tune,
    fit,
    make_trainer,
    scores,
)

pytestmark = pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")
every_release = pytest.mark.parametrize("release", RELEASES)


@pytest.fixture
def same_transformers(facts):
    if transformers.__version__ != facts["transformers"]:
        pytest.skip("An encoder is known by its config, whose defaults differ between versions of transformers.")


@every_release
def test_a_trainers_checkpoint_resumes_to_the_same_end(saved, facts, tmp_path):
    trainer = make_trainer(saved, tmp_path / "run", save_strategy="no")
    trainer.train(resume_from_checkpoint=str(saved / "checkpoint-2"))
    assert trainer.group_weights == pytest.approx(facts["trained"]["group_weights"], abs=1e-4)
    assert scores(trainer.model) == pytest.approx(facts["trained"]["scores"], abs=1e-4)
    assert set(facts["trainer_keys"]) <= {*trainer.state.log_history[-2], *trainer.evaluate()}
    module, kind = facts["pickled_classes"][0].split()  # as training_args.bin names it
    assert getattr(import_module(module), kind) is hf_debias.GroupRobustTrainingArguments


@pytest.mark.usefixtures("same_transformers")
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_interrupted_fine_tuning_goes_on_from_its_saved_state(saved, facts, objective):
    (file,) = (saved / objective).iterdir()
    state = {name: tensor.clone() for name, tensor in load_file(file).items()}
    with adam_steps() as steps:
        fine_tune(saved, objective)
    assert 0 < len(steps) == facts["fine_tuning_steps"][objective] - state["done"]
    restored = {f"{index}.{name}": each for index, own in enumerate(steps[0]) for name, each in own.items()}
    expected = {name: each for name, each in state.items() if name.endswith(("weight", "step", "avg", "avg_sq"))}
    torch.testing.assert_close(restored, expected, rtol=0, atol=0)


@pytest.mark.parametrize(("release", "name"), [*((each, "prompts.toml") for each in RELEASES), (LATEST, "slices.toml")])
def test_a_prompts_file_from_discover_gives_the_same_model(saved, facts, name):
    assert scores(fit(saved, saved / name, method="prift-refined")) == pytest.approx(facts["prompts"][name], abs=0.01)


@pytest.mark.parametrize("name", ["answers.csv", "answers.xlsx"])
def test_an_answers_file_is_taken_up_where_it_was_left(saved, name):
    def read():
        return (pd.read_csv if name.endswith("csv") else pd.read_excel)(saved / name).fillna("")

    before, asked = read(), []
    fit(saved, PROMPTS, ask=lambda text, *_: asked.append(text) or "old", ask_count=len(before), answers=saved / name)
    assert sorted(asked) == sorted(before.example[ANSWERED:])
    pd.testing.assert_frame_equal(read(), before.assign(answer=before.answer.replace("", "old")))


@every_release
def test_a_model_keeps_its_scores_its_evaluation_and_its_owners_edits(saved, facts, tmp_path):
    card = saved / "model" / "README.md"
    card.write_text(card.read_text().replace("## Use", "## How we use it") + "\nOur own words.\n")
    transformers.AutoModel.from_pretrained(saved / "model").save_pretrained(tmp_path / "again")
    again = transformers.AutoModel.from_pretrained(tmp_path / "again")
    text = (tmp_path / "again" / card.name).read_text()
    assert scores(again) == pytest.approx(facts["scores"], abs=1e-4)
    assert "evaluation" in again.config.fit_settings
    assert (text.count("## How we use it"), text.count("Our own words."), text.count("hf_debias:usage")) == (1, 1, 2)


def test_a_repaired_model_is_pushed_with_its_scores_and_its_card(saved, facts, hub, run_cli, tmp_path):
    with (saved / "repaired" / "README.md").open("a") as card:
        card.write("\nOur own words.\n")
    assert run_cli("push", saved / "repaired", "me/repaired").status == 0
    files = hub.files("me/repaired")
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    assert scores(tmp_path) == pytest.approx(facts["repaired"], abs=1e-4)
    old = json.loads((saved / "repaired" / "config.json").read_bytes())["fit_settings"]
    worst = [f"{100 * old['evaluation'][when]['worst_group_accuracy']:.1f}" for when in ("before", "after")]
    for words in ("Our own words.", '"me/repaired")', "thou hath verily art", *worst):
        assert words in files["README.md"].decode()
    assert "group_accuracy.svg" in files


def test_a_repaired_model_can_be_repaired_again(saved, tmp_path):
    model = hf_debias.repair(
        saved / "repaired", saved / "reviews.csv", group_column="style", depth="last", verbose=False
    )
    model.save_pretrained(tmp_path / "again")
    old, new = (load_file(folder / "model.safetensors") for folder in (saved / "repaired", tmp_path / "again"))
    assert old.keys() == new.keys()
    assert "thou hath verily art" in (tmp_path / "again" / "README.md").read_text()


@every_release
@pytest.mark.usefixtures("same_transformers")
def test_cached_embeddings_are_found(saved, monkeypatch):
    def stored():
        found = set()
        for file in (saved / "cache").glob("*.sqlite"):
            with closing(sqlite3.connect(file)) as store:
                rows = store.execute("SELECT rowid, key FROM embeddings WHERE length(vector) > 4").fetchall()
            found |= {(file.name, *row) for row in rows}
        return found

    before = stored()
    monkeypatch.setenv("HF_DEBIAS_CACHE", str(saved / "cache"))
    fit(saved, {"confounders": {"style": {"old": "hath thou", "new": "omg lol"}}}, method="prift-refined")
    assert before < stored()
    assert len(stored() - before) < len(columns(saved)["text"]) / 4
