"""Every processor can compute in bfloat16, if slowly, so only its list of instructions is faked."""

from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as tf
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

import hf_debias
from hf_debias import InputError
from hf_debias.classifiers.classifier import load_classifier
from hf_debias.encoders import precision
from hf_debias.encoders.choice import load_encoder
from hf_debias.encoders.linears import inference_copy, speed_up
from hf_debias.encoders.precision import BFLOAT16, embed_in, precision_of
from hf_debias.encoders.settings import using_precision
from hf_debias.encoders.text import TextEncoder

ROWS = [("good",), ("thou hath a bad place",), ("lol it was great dude",), ("not bad",)]
CPU = torch.device("cpu")
needs_onednn = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="bfloat16 is then never the default")


@pytest.fixture
def processor_has(monkeypatch):
    def fake(*names):
        monkeypatch.delenv("HF_DEBIAS_PRECISION", raising=False)
        monkeypatch.setattr(precision, "_cpu_capabilities", lambda: dict.fromkeys(names, True))

    return fake


@needs_onednn
@pytest.mark.parametrize(
    ("instructions", "default"),
    [("avx2", "float32"), ("avx512_f", "float32"), ("avx512_bf16", BFLOAT16), ("amx_bf16", BFLOAT16)],
)
def test_the_argument_beats_the_variable_which_beats_the_processor(processor_has, monkeypatch, instructions, default):
    layer = nn.Linear(1, 1)
    processor_has(instructions)
    assert precision_of(layer) == default
    monkeypatch.setenv("HF_DEBIAS_PRECISION", "bfloat16")
    for asked, used in {"float32": "float32", "auto": default, None: BFLOAT16}.items():
        with using_precision(asked), using_precision(None):
            assert precision_of(layer) == used
    assert precision_of(layer.half()) == "float16"


def test_torch_knows_of_the_instructions_that_linux_lists():
    listing = Path("/proc/cpuinfo")
    flags = listing.read_text().split() if listing.is_file() else []
    if "avx2" not in flags:
        pytest.skip("needs Linux on x86")
    assert precision._cpu_capabilities()["avx512_bf16"] == ("avx512_bf16" in flags)


@needs_onednn
def test_texts_are_close_and_cached_apart(tiny_encoder, empty_cache, processor_has):
    encoder = TextEncoder.load(tiny_encoder)
    exact = encoder.encode(ROWS)
    processor_has("amx_bf16")
    assert encoder.record() == {"backend": "torch", "precision": BFLOAT16}
    assert 1e-6 < (encoder.encode(ROWS) - exact).abs().max() < 0.002
    with using_precision("float32"):
        assert torch.equal(encoder.encode(ROWS), exact)
    assert {weight.dtype for weight in encoder.transformer.state_dict().values()} == {torch.float32}


@pytest.mark.parametrize("kind", ["vit", "resnet", "poolformer", "clip", "siglip", "timm"])
def test_images_are_close_and_cached_apart(kind, image_folders, photos, empty_cache):
    encoder = load_encoder(image_folders[kind], images=True)
    exact = encoder.embed(photos)[0]
    with using_precision("bfloat16"):
        assert 1e-6 < (encoder.embed(photos)[0] - exact).abs().max() < 0.03
    assert torch.equal(encoder.embed(photos)[0], exact)


def test_stock_classifiers_are_exact_unless_bfloat16_is_asked_for(
    tiny_classifier, image_folders, photos, processor_has
):
    for name, inputs in ((tiny_classifier, ROWS), (image_folders["vit"], photos)):
        classifier = load_classifier(name)
        with using_precision("float32"):
            exact = classifier.predict(inputs).scores
        processor_has("avx512_bf16")
        assert np.array_equal(classifier.predict(inputs).scores, exact)
        with using_precision("bfloat16"):
            assert 1e-6 < np.abs(classifier.predict(inputs).scores - exact).max() < 0.05


def test_only_the_bodys_products_are_rounded_and_no_weight_is_cast_again(tiny_classifier):
    model = inference_copy(tf.AutoModelForSequenceClassification.from_pretrained(tiny_classifier), CPU)
    speed_up(model, BFLOAT16, body=model.base_model)
    weights, types, cast = {weight.data_ptr() for weight in model.parameters()}, {}, []
    for name, layer in model.named_modules():
        if isinstance(layer, nn.Linear | nn.LayerNorm):
            layer.register_forward_hook(lambda _, __, output, name=name: types.update({name: output.dtype}))

    class Casts(TorchDispatchMode):
        def __torch_dispatch__(self, function, _, args=(), kwargs=None):
            if function is torch.ops.aten._to_copy.default:
                cast.append(args[0].data_ptr())
            return function(*args, **(kwargs or {}))

    with Casts():
        embed_in(BFLOAT16, lambda batch: model(**batch).logits, {"input_ids": torch.tensor([[2, 5, 3]])})
    rounded = {name.split("layer.0.")[-1] for name, dtype in types.items() if dtype == torch.bfloat16}
    attention = {f"attention.{name}" for name in ("self.query", "self.key", "self.value", "output.dense")}
    assert rounded == attention | {
        "attention.output.LayerNorm",
        "intermediate.dense",
        "output.dense",
        "output.LayerNorm",
    }
    assert cast
    assert not weights & set(cast)


@torch.no_grad()
def test_a_model_that_cannot_mix_types_runs_in_float32():
    layer, inputs = nn.Linear(4, 4), torch.randn(3, 2, 4)
    fast = inference_copy(layer, CPU)
    speed_up(fast, BFLOAT16)

    def embed(batch):
        return torch.zeros(3, 4).index_put_((torch.arange(3),), fast(batch["x"])[:, 0])

    assert torch.equal(embed_in(BFLOAT16, embed, {"x": inputs}), layer(inputs)[:, 0])


@needs_onednn
@pytest.mark.parametrize(("flag", "used"), [([], BFLOAT16), (["--precision", "float32"], "float32")])
def test_commands_say_which_they_used_and_the_model_records_it(
    flag, used, processor_has, tiny_encoder, tiny_classifier, reviews, write_csv, run_cli, tmp_path
):
    processor_has("avx512_bf16")
    data, model = write_csv("train.csv", reviews(60, skew=0.6)), tmp_path / "model"
    groups = ["--group-column", "style"]
    labels = ["--label-map", "NEGATIVE=toxic", "--label-map", "POSITIVE=ok"]
    for command in (
        ["fit", data, *groups, "--encoder", tiny_encoder, "--out", model],
        ["predict", model, data, "--out", tmp_path / "predictions.csv"],
        ["audit", data, *groups, "--model", tiny_classifier, *labels],
        ["repair", tiny_classifier, data, *groups, *labels, "--depth", "last", "--out", tmp_path / "repaired"],
    ):
        result = run_cli(*command, *flag)
        assert (result.status, result.stderr.count("Precision:")) == (0, 1), result.stderr
        assert f"Precision: {'float32' if tiny_classifier in command else used}" in result.stderr
    assert tf.AutoConfig.from_pretrained(model).fit_settings["encoding"]["precision"] == used
    assert tf.AutoConfig.from_pretrained(tmp_path / "repaired").fit_settings["repair"]["precision"] == "float32"


def test_a_classifiers_features_are_cached_apart(tiny_classifier, empty_cache):
    classifier = load_classifier(tiny_classifier)
    with using_precision("bfloat16"):
        rough = classifier.features(ROWS, "classifier")[0]
    assert 1e-6 < (classifier.features(ROWS, "classifier")[0] - rough).abs().max() < 0.3


def test_a_quiet_fit_takes_the_argument_and_says_nothing(tiny_encoder, reviews, capsys):
    model = hf_debias.fit(reviews(20), {}, encoder=tiny_encoder, method="erm", precision="bfloat16", verbose=False)
    assert model.config.fit_settings["encoding"]["precision"] == BFLOAT16
    assert "Precision" not in capsys.readouterr().err
    assert precision_of(model) == "float32"


def test_warnings_still_point_at_the_callers_line():
    with pytest.warns(hf_debias.DebiasWarning) as caught:
        hf_debias.audit(predictions=[0, 0, 1], references=[0, 1, 1], groups=["a", "b", "c"])
    assert {warning.filename for warning in caught} == {__file__}


def test_a_wrong_choice_is_refused_before_anything_is_read():
    with pytest.raises(InputError, match=r"--precision is 'fp16'. Choose one of 'auto', 'float32', 'bfloat16'"):
        hf_debias.fit("never read", precision="fp16")
    with pytest.raises(InputError, match="Drop --backend"):
        hf_debias.predict("never read", "never read", precision="float32", backend="openvino")
