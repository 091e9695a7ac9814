import copy
import json
import re
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import pytest
from datasets import Dataset
from huggingface_hub import ModelCard
from PIL import Image
from transformers import (
    AutoModel,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    Trainer,
    TrainerCallback,
    TrainingArguments,
    pipeline,
)

from hf_debias import DebiasWarning, GroupRobustTrainer, GroupRobustTrainingArguments, InputError, repair
from hf_debias.hub.registration import METRICS

IMAGE_MODEL = Path(__file__).parents[1] / "models" / "format_1" / "doublecca"
DISCOVERED_MODEL = Path(__file__).parents[1] / "release" / "saved_0_1_0" / "model"
REPAIRED_MODEL = DISCOVERED_MODEL.parents[1] / "saved_01b3324" / "repaired"
TEXT = "thou art bad " * 20
STRANGER = f"""
import json, evaluate
from PIL import Image
from transformers import AutoModel, pipeline

scores = {{}}
for task, repo, given in [("text", "me/text", {TEXT!r}), ("image", "me/image", Image.new("RGB", (40, 40), "red"))]:
    AutoModel.from_pretrained(repo, trust_remote_code=True).save_pretrained(task)
    for source in (repo, task, *["run/checkpoint-1"] * (task == "text")):
        scores[source] = pipeline(task + "-classification", source, trust_remote_code=True)(given)
metric = evaluate.load("me/worst_group_accuracy")
result = metric.compute(predictions=[1, 1, 0], references=[1, 1, 1], groups=["a", "b", "b"])
scores["metric"] = result["worst_group_accuracy"]
print(json.dumps(scores))
"""


def make_trainer(model, tokenizer, reviews, folder, **options):
    columns = reviews(16, skew=0.5)
    labels = [int(label == "ok") for label in columns["label"]]
    rows = Dataset.from_dict({**tokenizer(columns["text"]), "label": labels, "group": columns["style"]})
    arguments = GroupRobustTrainingArguments(folder, use_cpu=True, disable_tqdm=True, **{"max_steps": 1} | options)
    return GroupRobustTrainer(model, arguments, train_dataset=rows, eval_dataset=rows, processing_class=tokenizer)


def card_of(hub, repo_id, branch="main"):
    return ModelCard(hub.files(repo_id, branch)["README.md"].decode())


def test_round_trip_for_someone_without_the_package(
    hub, run_as_stranger, run_cli, text_model, tiny_classifier, reviews, tmp_path
):
    hub.free = True
    text_model.push_to_hub("me/text")
    assert run_cli("push", IMAGE_MODEL, "me/image", "--metrics", "me").status == 0
    text = pipeline("text-classification", text_model, tokenizer=text_model.tokenizer)(TEXT)
    image = pipeline("image-classification", str(IMAGE_MODEL))(Image.new("RGB", (40, 40), "red"))
    make_trainer(text_model, text_model.tokenizer, reviews, tmp_path / "run", learning_rate=0).train()
    label_map = {"NEGATIVE": "toxic", "POSITIVE": "ok"}
    repaired = repair(
        tiny_classifier, reviews(), group_column="style", depth="last", label_map=label_map, verbose=False
    )
    repaired.push_to_hub("me/repaired")
    stock = pipeline("text-classification", repaired, tokenizer=AutoTokenizer.from_pretrained(tiny_classifier))
    cards = [card_of(hub, f"me/{name}").text for name in ("text", "image", "repaired")]
    snippets = [re.search(r"```python\n(.*?)```", card, re.DOTALL)[1] for card in cards]

    *printed, scores = run_as_stranger("".join(snippets) + STRANGER).splitlines()

    assert (printed[2:], "trust_remote_code" in snippets[2]) == ([str(stock("Your text here."))], False)
    assert all(line.startswith("[{'label'") for line in printed)
    expected = dict.fromkeys(["me/text", "text", "run/checkpoint-1"], text) | dict.fromkeys(
        ["me/image", "image"], image
    )
    assert json.loads(scores) == expected | {"metric": 0.5}
    assert (tmp_path / "text" / "README.md").read_bytes() == hub.files("me/text")["README.md"]
    assert sum(name.startswith("spaces/") for name in hub.repos) == len(METRICS)


def test_private_repository_on_a_branch_with_a_given_token(hub, text_model, monkeypatch, tmp_path):
    monkeypatch.delenv("HF_TOKEN")
    text_model.push_to_hub("text", private=True, revision="v1", token="hf_write", tags="mine")
    assert hub.files("me/text") == {}
    assert "mine" in card_of(hub, "me/text", "v1").data.tags
    with pytest.raises(OSError, match="me/text"):
        AutoModel.from_pretrained("me/text", revision="v1", cache_dir=tmp_path)
    loaded = AutoModel.from_pretrained("me/text", revision="v1", token="hf_write", cache_dir=tmp_path)
    assert (type(loaded), loaded.tokenizer.prefix) == (type(text_model), "query: ")


@pytest.fixture
def saved_model():
    return AutoModel.from_pretrained(IMAGE_MODEL.with_name("prift"))


@pytest.mark.parametrize(("status", "message"), [(None, "is public"), (503, "failed"), (429, "429"), (404, "404")])
def test_private_never_lands_in_a_public_repository(hub, saved_model, reviews, run_cli, tmp_path, status, message):
    def trainer(**options):
        return make_trainer(saved_model, saved_model.tokenizer, reviews, tmp_path / "text", **options)

    hub.add("models/me/text")
    hub.add(f"spaces/me/{METRICS[0]}", sdk="static")
    hub.look_up_status = status
    for push in (
        lambda: saved_model.push_to_hub("me/text", private=True),
        lambda: saved_model.push_to_hub("text", private=True, revision="v1"),
        lambda: saved_model.push_to_hub("text", private=True, create_pr=True),
        lambda: saved_model.save_pretrained(tmp_path / "text", push_to_hub=True, private=True),
        lambda: trainer().push_to_hub(private=True),
        lambda: trainer(hub_private_repo=True).push_to_hub(),
        lambda: trainer(hub_private_repo=True, push_to_hub=True),
    ):
        with pytest.raises((InputError, ConnectionError), match=message):
            push()
    for arguments in ([IMAGE_MODEL, "text"], ["--metrics", "me"]):
        result = run_cli("push", *arguments, "--private")
        assert (result.status, message in result.stderr) == (2, True)
    assert [repo["branches"] for repo in hub.repos.values()] == [{"main": {}}] * 2
    assert not hub.blobs


def test_private_holds_for_each_part_of_a_model_and_for_the_stock_trainer(hub, saved_model, tiny_tokenizer, tmp_path):
    def trainer(**options):
        return Trainer(saved_model, TrainingArguments(tmp_path / "open", use_cpu=True, **options))

    hub.add("models/me/open")
    image_model = AutoModel.from_pretrained(IMAGE_MODEL)
    parts = [saved_model.tokenizer, saved_model.config, AutoTokenizer.from_pretrained(IMAGE_MODEL.with_name("prift"))]
    parts += [image_model.image_processor, copy.deepcopy(image_model).image_processor]
    parts.append(AutoModelForSequenceClassification.from_pretrained(REPAIRED_MODEL))
    for push in (
        *(partial(part.push_to_hub, "me/open", private=True) for part in parts),
        *(partial(part.save_pretrained, str(tmp_path / "open"), push_to_hub=True, private=True) for part in parts),
        lambda: pipeline("image-classification", str(IMAGE_MODEL)).push_to_hub("me/open", private=True),
        lambda: trainer(hub_private_repo=True, push_to_hub=True),
        lambda: trainer(hub_private_repo=True).push_to_hub(),
    ):
        with pytest.raises(InputError, match="me/open exists and is public"):
            push()
    assert hub.files("me/open") == {}

    image_model.image_processor.push_to_hub("me/new", private=True)
    assert (hub.repos["models/me/new"]["private"], "preprocessor_config.json" in hub.files("me/new")) == (True, True)
    tiny_tokenizer.push_to_hub("me/open", private=True)  # what is not ours is left to transformers
    assert "tokenizer.json" in hub.files("me/open")


def test_checkpoints_stop_going_up_when_the_repository_turns_public(hub, saved_model, reviews, tmp_path):
    options = {"push_to_hub": True, "hub_private_repo": True}
    trainer = make_trainer(saved_model, saved_model.tokenizer, reviews, tmp_path / "run", **options)
    hub.repos["models/me/run"]["private"] = False
    with pytest.warns(DebiasWarning, match="without uploading checkpoint-1.*is public"):
        trainer.train()
    assert hub.files("me/run") == {}


@pytest.mark.parametrize(("free", "sdk", "page"), [(False, "gradio", "app.py"), (True, "static", "index.html")])
def test_metrics_get_the_space_that_the_account_can_have(hub, run_cli, free, sdk, page):
    hub.free = free
    for _ in range(2):  # the Hub answers otherwise for a Space that exists
        assert run_cli("push", "--metrics", "me").status == 0
        for name in METRICS:
            files = hub.files(f"me/{name}", kind="spaces")
            assert {"app.py", "index.html", f"{name}.py"} & set(files) == {page, f"{name}.py"}
            settings = ModelCard(files["README.md"].decode()).data
            assert (settings["sdk"], settings.get("app_file", page)) == (sdk, page)


def test_no_row_in_an_older_model_goes_up(hub, run_cli, reviews, tmp_path):
    (values,) = json.loads((DISCOVERED_MODEL / "config.json").read_bytes())["prompts"]["confounders"].values()
    assert run_cli("push", DISCOVERED_MODEL, "me/text").status == 0
    model = AutoModel.from_pretrained(DISCOVERED_MODEL)
    make_trainer(model, model.tokenizer, reviews, tmp_path / "run").push_to_hub()
    pushed = b"".join([*hub.files("me/text").values(), *hub.files("me/run").values()])
    assert not [row for rows in values.values() for row in rows if row.encode() in pushed]


def test_edits_on_the_hub_or_here_survive_a_push(hub, text_model, run_cli, tmp_path):
    text_model.push_to_hub("me/text")
    hub.files("me/text")["README.md"] += b"\nWritten on the Hub.\n"
    text_model.save_pretrained(tmp_path / "model", push_to_hub=True, repo_id="me/text")
    assert "Written on the Hub." in card_of(hub, "me/text").text

    with (tmp_path / "model" / "README.md").open("a") as card:
        card.write("\nWritten here.\n")
    (tmp_path / "model" / "secret.csv").write_text("private")
    assert "edited here and on the Hub" in run_cli("push", tmp_path / "model", "me/text").stderr
    assert "Written here." in card_of(hub, "me/text").text
    assert "secret.csv" not in hub.files("me/text")


def test_push_can_evaluate_for_the_card(hub, text_model, run_cli, write_csv, reviews, tmp_path, monkeypatch):
    text_model.save_pretrained(tmp_path / "model")
    load = Mock(wraps=type(text_model).from_pretrained)
    monkeypatch.setattr(type(text_model), "from_pretrained", load)
    table = write_csv("t.csv", reviews(42))
    table.write_bytes(table.read_text().replace(",old", ",Łódź").encode("cp1250"))
    run_cli("push", tmp_path / "model", "me/text", "--eval", table, "--group-column", "style", "--encoding", "cp1250")
    assert "Łódź" in card_of(hub, "me/text").text
    assert load.call_count == 1
    assert "on 42 evaluation rows" in card_of(hub, "me/text").text
    assert not any(str(tmp_path).encode() in content for content in hub.files("me/text").values())


@pytest.mark.parametrize("ours", [True, False], ids=["our model", "stock model"])
def test_trainer_pushes_everything_but_a_pickle(hub, text_model, tiny_classifier, reviews, tmp_path, ours):
    model = text_model if ours else AutoModelForSequenceClassification.from_pretrained(tiny_classifier)
    tokenizer = model.tokenizer if ours else AutoTokenizer.from_pretrained(tiny_classifier)
    trainer = make_trainer(model, tokenizer, reviews, tmp_path / "run", hub_model_id="me/tuned")
    trainer.train()
    worst = trainer.evaluate()["eval_worst_group_accuracy"]
    trainer.push_to_hub(revision="v1", license="mit")
    files, card = hub.files("me/tuned", "v1"), card_of(hub, "me/tuned", "v1")
    assert {"model.safetensors", "config.json", "tokenizer.json"} <= set(files)
    assert not any(name.endswith((".bin", ".pt", ".pth")) for name in files)
    assert card.data.license == "mit"
    if ours:
        assert {"modeling_prift.py", "group_accuracy.svg"} <= set(files)
        assert card.data.eval_results[1].metric_value == pytest.approx(worst, abs=1e-4)
        assert "on 16 evaluation rows" in card.text
        assert "trained with `GroupRobustTrainer`" in card.text


@pytest.mark.parametrize(
    ("token", "drop", "message"),
    [
        ("", False, "needs a Hugging Face token"),
        ("hf_wrong", False, "The token is not valid"),
        ("hf_read", False, "write access"),
        ("hf_write", True, "Check your connection"),
    ],
)
def test_a_failed_push_is_explained_and_loses_nothing(
    hub, text_model, run_cli, monkeypatch, tmp_path, token, drop, message
):
    text_model.save_pretrained(tmp_path / "model")
    before = {file.name: file.read_bytes() for file in (tmp_path / "model").iterdir()}
    monkeypatch.setenv("HF_TOKEN", token)
    monkeypatch.setattr("huggingface_hub.utils._http.time.sleep", lambda _: None)
    hub.drop_commits = drop
    result = run_cli("push", tmp_path / "model", "me/text")
    assert (result.status, message in result.stderr) == (2, True)
    assert {file.name: file.read_bytes() for file in (tmp_path / "model").iterdir()} == before


@pytest.mark.parametrize(
    ("path", "reply", "message"),
    [
        ("validate-yaml", ({"errors": [{"message": '"license" must be one of'}]}, 400), 'README.md.*"license" must'),
        ("validate-yaml", (b"<html><h1>429</h1>Too many requests</html>", 429), "429 Too many requests.*Wait"),
        ("repos/create", (b"<html>Slow down</html>", 429), "429.*too many requests. Wait"),
        ("xet-write-token", ({"error": "No rights"}, 403), "403.*write access"),
    ],
)
def test_a_refusal_is_reported_with_its_cause(hub, saved_model, monkeypatch, path, reply, message):
    hub.replies[path] = reply
    if "xet" in path:
        pytest.importorskip("hf_xet")
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_XET", False)
    with pytest.raises((InputError, ConnectionError), match=message):
        saved_model.push_to_hub("me/text")


def test_a_pull_request_against_a_branch_is_refused_at_once(hub, saved_model):
    with pytest.raises(InputError, match="Leave out create_pr or revision='v1'"):
        saved_model.push_to_hub("me/text", create_pr=True, revision="v1")
    assert not hub.repos


def test_a_card_edited_after_saving_is_pushed_with_its_deletions(hub, text_model, tmp_path):
    text_model.save_pretrained(tmp_path / "model")
    text_model.push_to_hub("me/text")
    card = tmp_path / "model" / "README.md"
    card.write_text(card.read_text().replace("| style: old | thou hath verily art |\n", "").replace("## Use", "## Try"))
    text_model.push_to_hub("me/text")
    text = card_of(hub, "me/text").text
    assert ("thou hath" in text, "## Try" in text, '"me/text", trust' in text) == (False, True, True)


def test_checkpoints_go_up_with_code_and_card_but_never_the_token(hub, text_model, reviews, tmp_path):
    options = {"push_to_hub": True, "hub_model_id": "me/run", "hub_token": "hf_write", "hub_strategy": "checkpoint"}
    make_trainer(text_model, text_model.tokenizer, reviews, tmp_path / "run", **options).train()
    files = hub.files("me/run")
    assert {"README.md", "modeling_prift.py", "model.safetensors", "last-checkpoint/group_weights.json"} <= set(files)
    assert "optimizer.pt" not in files
    assert not any(b"hf_write" in content for content in files.values())


@pytest.mark.parametrize("strategy", ["checkpoint", "all_checkpoints"])
def test_uploads_do_not_hold_up_training(hub, saved_model, reviews, tmp_path, strategy):
    class OpenHubAtTheEnd(TrainerCallback):
        def on_train_end(self, *args, **kwargs):
            assert hub.files("me/run").keys() == {"README.md"}
            hub.open.set()

    saved_model.push_to_hub("me/run")
    hub.repos["models/me/run"]["branches"]["main"] = {"README.md": hub.files("me/run")["README.md"] + b"\nMine.\n"}
    options = {"max_steps": 3, "save_steps": 1, "save_total_limit": 1, "push_to_hub": True, "hub_strategy": strategy}
    trainer = make_trainer(saved_model, saved_model.tokenizer, reviews, tmp_path / "run", **options)
    trainer.add_callback(OpenHubAtTheEnd)
    hub.open.clear()
    trainer.train()
    files = hub.files("me/run")
    assert files["model.safetensors"] == (tmp_path / "run" / "checkpoint-3" / "model.safetensors").read_bytes()
    assert "Mine." in card_of(hub, "me/run").text
    steps = [json.loads(files[name])["global_step"] for name in files if name.endswith("trainer_state.json")]
    assert steps == ([3] if strategy == "checkpoint" else [1, 2, 3])
    assert [entry.name for entry in (tmp_path / "run").iterdir()] == ["checkpoint-3"]
