"""What a repaired model takes along from its base, and what it replaces in the repository that it came from."""

import shutil
from pathlib import Path

import pytest
import torch
from huggingface_hub import ModelCard
from peft import LoraConfig, get_peft_model
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer, pipeline

from hf_debias import DebiasWarning, InputError, repair
from hf_debias.hub.model_files import file_names
from tests.hub.test_sharing import make_trainer

pytestmark = pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")

SAVED = Path(__file__).parents[1] / "release" / "saved_01b3324"
OLD_COPIES = [
    *("pytorch_model.bin", "pytorch_model-00001-of-00002.bin", "pytorch_model.bin.index.json", "tf_model.h5"),
    *("model-00001-of-00002.safetensors", "model.safetensors.index.json", "model.fp16.safetensors", "rust_model.ot"),
    *("flax_model.msgpack", "model.onnx", "model.onnx_data", "onnx/model_quantized.onnx", "onnx/config.json"),
    *("openvino/openvino_model.xml", "tiny [q8].gguf", "coreml/float32.mlpackage/Manifest.json"),
]
OTHER_FILES = [".gitattributes", "training_args.bin", "spiece.model", "data/train.npz", "figures/model.png"]
COMPANIONS = {
    "LICENSE": b"Our terms.",
    "Notice.txt": b"Our notice.",
    "chat_template.jinja": b"{{ messages }}",
    "additional_chat_templates/short.jinja": b"{{ messages[0] }}",
}


def publish(hub, repo_id, folder, extra=()):
    hub.add(f"models/{repo_id}")
    hub.files(repo_id).update({name: (folder / name).read_bytes() for name in file_names(folder)}, **dict(extra))


def repaired(model, reviews):
    return repair(model, reviews(60, skew=0.7), group_column="style", depth="last", verbose=False)


@pytest.fixture
def base(tmp_path):
    folder = Path(
        shutil.copytree(SAVED / "repaired", tmp_path / "base", ignore=shutil.ignore_patterns("*.md", "*.svg"))
    )
    (folder / "additional_chat_templates").mkdir()
    for name, content in (COMPANIONS | {"rows.csv": b"private"}).items():
        (folder / name).write_bytes(content)
    return folder


@pytest.mark.parametrize("source", ["folder", "hub", "pipeline"])
def test_licences_and_chat_templates_are_kept(source, base, hub, reviews, run_cli, tmp_path):
    publish(hub, "me/base", base)
    given = {"folder": base, "hub": "me/base"}.get(source) or pipeline("text-classification", str(base))
    repaired(given, reviews).save_pretrained(tmp_path / "out")
    assert run_cli("push", tmp_path / "out", "me/out").status == 0
    assert {name: hub.files("me/out").get(name) for name in COMPANIONS} == COMPANIONS
    assert "rows.csv" not in hub.files("me/out")


def test_a_model_of_ours_keeps_its_licence(hub, reviews, run_cli, tmp_path):
    shutil.copytree(SAVED / "model", tmp_path / "base")
    (tmp_path / "base" / "LICENSE.md").write_text("Our terms.")
    repaired(tmp_path / "base", reviews).save_pretrained(tmp_path / "out")
    run_cli("push", tmp_path / "out", "me/out")
    assert hub.files("me/out")["LICENSE.md"] == b"Our terms."


def test_a_model_replaces_every_copy_of_its_old_weights(base, hub, reviews):
    publish(hub, "me/base", base, dict.fromkeys(OLD_COPIES + OTHER_FILES, b"{}"))
    model = repaired("me/base", reviews)
    with pytest.warns(DebiasWarning, match="removes .* from me/base"):
        model.push_to_hub("base")
    files = hub.files("me/base")
    assert files.keys() & {*OLD_COPIES, *OTHER_FILES} == set(OTHER_FILES)
    assert ModelCard(files["README.md"].decode()).data.base_model is None


def test_a_merged_adapter_replaces_the_adapter(base, hub, reviews, tmp_path):
    publish(hub, "me/base", base)
    lora = LoraConfig(task_type="SEQ_CLS", r=2, init_lora_weights=False)
    get_peft_model(AutoModelForSequenceClassification.from_pretrained("me/base"), lora).save_pretrained(tmp_path / "a")
    publish(hub, "me/adapter", tmp_path / "a", {"LICENSE": b"The adapter's terms."})
    model = repaired("me/adapter", reviews)
    model.classifier.bias.data += 1  # whether or not the repair changed it
    model.push_to_hub("me/adapter")

    files, tokens = hub.files("me/adapter"), AutoTokenizer.from_pretrained(base)("thou art", return_tensors="pt")
    assert not [name for name in files if "adapter" in name]
    served = AutoModelForSequenceClassification.from_pretrained("me/adapter")
    torch.testing.assert_close(served(**tokens).logits, model(**tokens).logits)
    assert (files["LICENSE"], files["LICENSE.base_model"]) == (b"The adapter's terms.", COMPANIONS["LICENSE"])
    data = ModelCard(files["README.md"].decode()).data
    assert (data.base_model, data.library_name, "lora" in data.tags) == ("me/base", "transformers", False)


@pytest.mark.parametrize("during_training", [False, True])
def test_a_trainer_replaces_them_too(base, hub, reviews, tmp_path, during_training):
    publish(hub, "me/base", base, dict.fromkeys(OLD_COPIES, b"{}"))
    parts = [kind.from_pretrained("me/base") for kind in (AutoModelForSequenceClassification, AutoTokenizer)]
    trainer = make_trainer(*parts, reviews, tmp_path / "run", hub_model_id="me/base", push_to_hub=during_training)
    trainer.train() if during_training else trainer.push_to_hub()
    assert hub.files("me/base").keys().isdisjoint(OLD_COPIES)
    assert b"base_model" not in hub.files("me/base").get("README.md", b"")


def test_no_model_is_saved_beside_an_adapter(tmp_path):
    (tmp_path / "adapter_config.json").write_text("{}")
    with pytest.raises(InputError, match="holds an adapter"):
        AutoModel.from_pretrained(SAVED / "model").save_pretrained(tmp_path)
    assert file_names(tmp_path) == ["adapter_config.json"]
