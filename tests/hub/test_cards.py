import re
from xml.etree import ElementTree

import pytest
import torch
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt
from transformers import AutoModel

import hf_debias
from hf_debias import DebiasWarning
from hf_debias.hub.saving import save_model


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def test_card_has_metadata_prompts_supervision_and_results(text_model, tmp_path, reviews, tiny_encoder):
    text_model.config.encoder_name = "owner/encoder"
    text_model.save_pretrained(tmp_path)
    card = ModelCard.load(tmp_path / "README.md")
    audited = hf_debias.audit(reviews(100, skew=0.5, seed=1), group_column="style", model=tmp_path)
    assert (card.data.base_model, card.data.pipeline_tag) == ("owner/encoder", "text-classification")
    assert {result.metric_type: result.metric_value for result in card.data.eval_results} == pytest.approx(
        {"accuracy": audited.accuracy, "worst_group_accuracy": audited.worst_group_accuracy}, abs=1e-4
    )
    for group in audited.groups:
        estimate = f"{100 * group.accuracy:.1f} ({100 * group.low:.1f} to {100 * group.high:.1f}) |"
        (row,) = (line for line in card.text.splitlines() if line.startswith(f"| {group.label} | {group.group} |"))
        assert row.endswith(estimate)
    assert "| style: old | thou hath verily art |" in card.text
    assert "No labels for style" in card.text
    assert len(ElementTree.parse(tmp_path / "group_accuracy.svg").findall("{*}circle")) == 2 * (4 + 1)
    assert not any(private in card.content for private in (tiny_encoder, str(tmp_path), *reviews()["text"]))


def test_usage_snippet_runs_in_the_folder(text_model, tmp_path, monkeypatch, capsys):
    text_model.save_pretrained(tmp_path)
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", (tmp_path / "README.md").read_text(), re.DOTALL)[1])
    assert re.fullmatch(r"\[\{'label': '(ok|toxic)', 'score': [\d.]+\}\]\n", capsys.readouterr().out)


def test_users_words_stay_text(tiny_encoder, reviews, tmp_path):
    nasty = "<script>a</script> {{ 7*7 }} | *b* [c](http://d) `e` <!-- /hf_debias:prompts -->"
    columns = reviews()
    columns["label"] = [nasty if label == "ok" else label for label in columns["label"]]
    prompts = {"confounders": {"style": {"old": "thou hath", "new": ["lol dude", nasty]}}}
    test = columns | {"text": [f"{text} ." for text in columns["text"]]}
    hf_debias.fit(columns, prompts, encoder=tiny_encoder, eval_data=test, verbose=False).save_pretrained(tmp_path)
    page = MarkdownIt("js-default", {"html": True}).render(ModelCard.load(tmp_path / "README.md").text)
    assert "<script" not in page
    assert f"<td>{nasty.replace('<', '&lt;').replace('>', '&gt;')}</td>" in page
    assert any(
        text.startswith("<script>") for text in ElementTree.parse(tmp_path / "group_accuracy.svg").getroot().itertext()
    )


def test_edits_survive_saving_again_and_elsewhere(text_model, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    text_model.save_pretrained(first)
    edit(first / "README.md", "library_name:", "license: mit\nlibrary_name:")
    edit(first / "README.md", "# A text classifier", "# My classifier")
    edit(first / "README.md", "<!-- hf_debias:usage", "My paragraph.\n\n<!-- hf_debias:usage")
    edited = (first / "README.md").read_text()
    text_model.save_pretrained(first)
    AutoModel.from_pretrained(first).save_pretrained(second)
    assert (first / "README.md").read_text() == (second / "README.md").read_text() == edited


def test_results_go_when_the_weights_change_and_edits_stay(text_model, tmp_path):
    text_model.save_pretrained(tmp_path)
    edit(tmp_path / "README.md", "## Limits", "## My limits")
    with torch.no_grad():
        text_model.classifier.bias += 1
    with pytest.warns(DebiasWarning, match="limits section keeps your edits"):
        save_model(text_model, tmp_path, overwrite=True)
    card = ModelCard.load(tmp_path / "README.md")
    assert ("## My limits" in card.text, "## Results" in card.text, card.data.eval_results) == (True, False, None)
    assert not (tmp_path / "group_accuracy.svg").exists()
    assert "worst_group" not in (tmp_path / "config.json").read_text()


def test_a_card_written_from_scratch_is_added_to(text_model, tmp_path):
    (tmp_path / "README.md").write_text("# Mine\n")
    for _ in range(2):
        text_model.save_pretrained(tmp_path)
    card = ModelCard.load(tmp_path / "README.md")
    assert (card.text.split()[:2], card.text.count("## Results")) == (["#", "Mine"], 1)


def test_a_card_with_broken_metadata_is_left_alone(text_model, tmp_path):
    (tmp_path / "README.md").write_text("---\na: [\n---\nMine")
    with pytest.warns(DebiasWarning, match="left as it is"):
        text_model.save_pretrained(tmp_path)
    assert (tmp_path / "README.md").read_text() == "---\na: [\n---\nMine"


def test_own_metadata_outlives_a_new_evaluation(text_model, tmp_path, reviews):
    text_model.save_pretrained(tmp_path)
    edit(tmp_path / "README.md", "library_name:", "base_model: my/base\nlibrary_name:")
    edit(tmp_path / "README.md", "name: Evaluation data", "name: IMDB")
    edit(tmp_path / "README.md", "type: unspecified", "type: imdb")
    text_model.config.fit_settings["method"] = "erm"
    text_model.save_pretrained(tmp_path, evaluation=hf_debias.audit(reviews(40), group_column="style", model=tmp_path))
    data = ModelCard.load(tmp_path / "README.md").data
    assert data.base_model == "my/base"
    assert [result.dataset_name for result in data.eval_results] == ["IMDB"] * 2 + ["Evaluation data"] * 2
