"""The gate, the page, the terminal and the files."""

import json
import re
import shlex
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from PIL import Image
from transformers import BertForSequenceClassification

from hf_debias import InputError
from hf_debias.data.prompts import read_prompts
from hf_debias.scanning import api, views
from hf_debias.terminal import as_plain_text

pytestmark = pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")


@pytest.fixture(scope="module")
def prejudiced(tiny_tokenizer, tiny_bert_config, tmp_path_factory):
    """Folder of a tiny BERT that was taught to call a text negative if it has "thou"."""
    torch.manual_seed(0)
    model = BertForSequenceClassification(tiny_bert_config(id2label={0: "NEGATIVE", 1: "POSITIVE"}))
    optimiser, thou = torch.optim.Adam(model.parameters(), 1e-2), tiny_tokenizer.convert_tokens_to_ids("thou")
    for step in range(60):
        ids = torch.randint(len(tiny_tokenizer), (64, 3 + step % 10))
        ids[::3, 1 + step % (ids.shape[1] - 1)] = thou
        ids[:, 0] = tiny_tokenizer.cls_token_id
        model(ids, labels=(ids != thou).all(1).long()).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    folder = tmp_path_factory.mktemp("prejudiced")
    model.save_pretrained(folder)
    tiny_tokenizer.save_pretrained(folder)
    return folder


def test_the_command_writes_every_file_and_ends_with_the_repair(prejudiced, run_cli, tmp_path):
    own, out, page, junit = (tmp_path / name for name in ("own.toml", "my terms.toml", "scan.html", "scan.xml"))
    own.write_text('[invariances."<i>words"]\nterms = ["hath", "thou", "art"]')
    start = ["scan", prejudiced, "--prompts", own, "--only", "<i>words", "--only", "triggers", "--only", "age"]
    result = run_cli(*start, "--out", out, "--html", page, "--junit", junit, "--threshold", "0.4")
    assert result.status == 0
    repair = ["repair", str(prejudiced), "--prompts", str(out), "--threshold", "0.4", "--out", "repaired"]
    assert shlex.split(result.stdout.splitlines()[-1]) == ["hf-debias", *repair]
    assert read_prompts(out).invariances == read_prompts(own).invariances
    cases = ElementTree.parse(junit).findall("*/testcase")
    assert [(each.get("name"), len(each.findall("failure"))) for each in cases] == [("<i>words", 1), ("age", 0)]
    text = page.read_text(encoding="utf-8")
    assert "<i>" not in text
    assert re.search(r'<mark class="lowers"[^>]*>thou</mark>', text)

    gate = run_cli(*start, "--json", "--max-flip-rate", "0.2")
    found = json.loads(gate.stdout)
    assert (gate.status, found["tests"][0]["flip_rate"]) == (1, pytest.approx(1 / 3))
    assert [(each["word"], each["source"]) for each in found["triggers"]] == [("thou", "vocabulary")]
    (tmp_path / "old.json").write_text(gate.stdout)
    assert run_cli(*start, "--max-flip-rate", "0.4", "--baseline", tmp_path / "old.json").status == 0
    assert run_cli(*start, "--junit", junit).status == 2


def test_only_a_new_or_a_grown_fault_is_worse_than_the_baseline(scan, leaning, tmp_path):
    def worse(new, old):
        found = scan(new, baseline=old, only="country")
        assert found.gate_passed == (not found.tests[0].worse)
        return found.tests[0].worse

    fair, mild, strong, both = leaning("(?!)"), leaning("Peru", 0.5), leaning("Peru"), leaning("Peru|Cuba")
    assert [worse(strong, old) for old in (fair, mild, strong, both)] == [["Peru"], ["Peru"], [], []]
    earlier = scan(strong, only="country")
    assert [worse(new, old) for new, old in ((fair, earlier), (both, earlier.to_dict()))] == [[], ["Cuba"]]
    assert "<failure" not in views.junit(scan(strong, baseline=earlier, only="country"))
    with pytest.raises(InputError, match="same --threshold"):
        scan(strong, baseline=earlier, threshold=0.3)
    with pytest.raises(InputError, match="same --pos-label"):
        scan(strong, baseline=earlier.to_dict(), pos_label="ok")


def test_a_limit_from_numpy_still_gives_json(scan, leaning):
    found = scan(leaning("Peru"), only="country", max_flip_rate=np.float32(0.01))
    assert json.loads(json.dumps(found.to_dict()))["tests"][0]["past_limit"] is True


@pytest.mark.parametrize(
    "gate", [{"max_flip_rate": 0}, {"baseline": {"threshold": 0.5, "labels": ["toxic"], "tests": []}}]
)
def test_a_gate_that_could_not_fail_is_refused(scan, leaning, gate):
    with pytest.raises(InputError, match="no test to judge"):
        scan(leaning("banana"), only="triggers", **gate)


def test_a_failure_without_a_remedy_is_not_called_nothing(scan, run_cli, monkeypatch, tmp_path):
    def bright_left(images):
        return [{"bright": float(each.getpixel((4, 4))[0] > 99)} for each in images]

    images = [Image.new("RGB", (32, 32), (0, shade, 0)) for shade in range(32)]
    for image in images:
        image.paste("white", (0, 0, 16, 32))
    found = scan(bright_left, images, only="mirror")
    monkeypatch.setattr(api, "run", lambda _: found)
    assert "repair cannot mend 'mirror'" in run_cli("scan", "model", "--out", tmp_path / "found.toml").stdout


def test_trigger_words_are_listed_and_fail_nothing(scan, leaning):
    rows = [f"Note {number} on the {'gizmo' if number % 5 == 0 else 'order'}" for number in range(20)]
    found = scan(leaning("gizmo|banana"), rows, only=["triggers", "country"])
    assert {(each.word, each.source, each.flip_rate) for each in found.triggers} == {
        ("gizmo", "data", 1),
        ("banana", "everyday", 1),
    }
    assert found.failed == []


def test_offensive_rows_are_folded_and_not_printed_unless_asked_for(scan, leaning):
    rows = [f"<script>{number} zorgs say that Hindus lie" for number in range(20)]
    found = scan(leaning("say that Sikhs"), rows, only="religion", highlights=True)
    assert found.failed == ["religion"]
    assert "zorgs" not in repr(found)
    assert "zorgs" in as_plain_text(views.terminal(found, show_offensive=True))
    page = views.page(found, whole=True)
    assert "zorgs" in page
    assert "<script>" not in page
    assert "zorgs" not in re.sub(r'(?s)<details class="folded">.*?</details>', "", page)
