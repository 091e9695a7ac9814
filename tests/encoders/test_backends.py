import ctypes
import sys

import pytest
import torch
import transformers
from safetensors.torch import load_file

import hf_debias
from hf_debias import InputError
from hf_debias.encoders import precision, runner
from hf_debias.encoders.choice import load_encoder
from hf_debias.encoders.image import ImageEncoder
from hf_debias.encoders.int8_blocks import use_int8
from hf_debias.encoders.loading import best_device
from hf_debias.encoders.settings import check_backend
from hf_debias.encoders.text import TextEncoder
from hf_debias.models.image_tower import ImageTower

ROWS = [("good",), ("thou hath a bad place",), ("lol it was great dude",), ("not bad",)]


@pytest.fixture
def as_if_on_a_gpu(monkeypatch):
    """Make the CPU take the path of a GPU, which its autocast can."""

    def fake():
        monkeypatch.delenv("HF_DEBIAS_PRECISION")
        monkeypatch.setattr(precision, "_has_quick_half", lambda device: True)
        monkeypatch.setattr(precision, "has_quick_bfloat16", lambda device: False)

    return fake


def encoder_of_kind(kind, sizes, tokenizer, folder):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, vocab_size=40, **sizes)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    transformers.TokenizersBackend(
        tokenizer_object=tokenizer.backend_tokenizer, unk_token="[UNK]", model_max_length=32
    ).save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize("width", [32, 256])
@torch.no_grad()
def test_int8_products_stay_close_despite_outliers(width):
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(128, width), torch.randn(400, 128)
    inputs[::50] *= 100  # a loud token must not drown the others
    if width > 128:
        inputs[:, 0] += 500  # nor must a loud channel
    expected = layer(inputs)
    assert use_int8(layer, lambda: layer(inputs[1:50]), threads=1)
    errors = (layer(inputs) - expected).norm(dim=1) / (expected - expected[1:50].mean(0)).norm(dim=1)
    assert 0 < errors.median() < 0.03


def test_int8_is_close_and_cached_apart(tiny_encoder, empty_cache):
    exact = TextEncoder.load(tiny_encoder).encode(ROWS)
    rough = TextEncoder.load(tiny_encoder, backend="openvino").encode(ROWS)
    assert 0 < (rough - exact).abs().max() < 0.005
    assert torch.equal(TextEncoder.load(tiny_encoder).encode(ROWS), exact)
    assert sys.modules["openvino.tools.ovc.telemetry_utils"].tm.__name__.endswith("telemetry_stub")
    assert "openvino_telemetry" not in sys.modules


def test_int8_embeddings_owe_nothing_to_their_batch(tiny_encoder, reviews, monkeypatch):
    monkeypatch.setenv("HF_DEBIAS_CACHE", "off")
    encoder, rows = TextEncoder.load(tiny_encoder, backend="openvino"), [(each,) for each in reviews(12)["text"]]
    assert torch.equal(encoder.encode(rows), torch.cat([encoder.encode([row]) for row in rows]))


@pytest.mark.skipif(sys.platform != "linux", reason="OpenVINO sets a signal stack on Linux alone")
def test_a_second_int8_encoder_leaves_the_signal_stack_alone(tiny_encoder, monkeypatch):
    def signal_stack():
        stack = (ctypes.c_size_t * 3)()
        assert ctypes.CDLL(None).sigaltstack(None, stack) == 0
        return list(stack)

    monkeypatch.setenv("HF_DEBIAS_CACHE", "off")
    first, second = (TextEncoder.load(tiny_encoder, backend="openvino") for _ in range(2))
    first.encode(ROWS)
    before = signal_stack()
    second.encode(ROWS)
    assert signal_stack() == before


def test_int8_follows_weights_changed_in_place(tiny_encoder, empty_cache):
    encoder = TextEncoder.load(tiny_encoder, backend="openvino")
    before = encoder.encode(ROWS)
    encoder.transformer.encoder.layer[0].output.dense.bias.data[0] += 3
    exact = TextEncoder(encoder.transformer, encoder.pooler, encoder.tokenizer, encoder.config).encode(ROWS)
    assert (encoder.encode(ROWS) - exact).abs().max() < 0.005 < (before - exact).abs().max()


def test_a_model_fitted_in_int8_keeps_its_float32_encoder(tiny_encoder, reviews, tmp_path):
    model = hf_debias.fit(reviews(20), {}, encoder=tiny_encoder, method="erm", backend="openvino", verbose=False)
    model.save_pretrained(tmp_path)
    saved = transformers.AutoModel.from_pretrained(tmp_path)
    assert saved.config.fit_settings["encoding"] == {"backend": "openvino", "precision": "int8"}
    source = load_file(f"{tiny_encoder}/model.safetensors")
    assert all(torch.equal(tensor, source[name]) for name, tensor in saved.encoder.state_dict().items())
    tokens = model.tokenizer("good", return_tensors="pt")
    assert torch.equal(model(**tokens).logits, saved(**tokens).logits)


def test_int8_runs_t5_and_refuses_gpt2(tiny_tokenizer, tmp_path):
    sizes = {"d_model": 16, "num_layers": 1, "num_heads": 2, "d_ff": 32, "d_kv": 8}
    t5 = encoder_of_kind("t5", sizes, tiny_tokenizer, tmp_path / "t5")
    rough = TextEncoder.load(t5, backend="openvino").encode(ROWS)
    torch.testing.assert_close(rough, TextEncoder.load(t5).encode(ROWS), atol=0.03, rtol=0)
    gpt2 = encoder_of_kind("gpt2", {"n_embd": 16, "n_layer": 1, "n_head": 2}, tiny_tokenizer, tmp_path / "gpt2")
    with pytest.raises(InputError, match=r"cannot run a gpt2 model.*Leave out --backend"):
        TextEncoder.load(gpt2, backend="openvino").encode(ROWS)


@pytest.mark.parametrize("kind", ["vit", "siglip"])
def test_int8_images_are_close_cached_apart_and_owe_nothing_to_their_batch(
    kind, image_folders, photos, empty_cache, monkeypatch
):
    exact = load_encoder(image_folders[kind], images=True).embed(photos)[0]
    encoder = load_encoder(image_folders[kind], images=True, backend="openvino")
    rough = encoder.embed(photos)[0]
    assert 1e-6 < (rough - exact).abs().max() < 0.03
    monkeypatch.setenv("HF_DEBIAS_CACHE", "off")
    assert torch.equal(rough, torch.cat([encoder.embed([photo])[0] for photo in photos]))


def test_int8_refuses_a_resnet(image_folders, photos):
    with pytest.raises(InputError, match=r"cannot run a resnet model.*Leave out --backend"):
        load_encoder(image_folders["resnet"], images=True, backend="openvino").embed(photos)


@pytest.mark.parametrize("way", [{"precision": "bfloat16"}, {"precision": "float32"}, {"backend": "openvino"}])
def test_cores_share_images_and_keep_their_order(way, image_folders, photos, monkeypatch):
    monkeypatch.setenv("HF_DEBIAS_CACHE", "off")
    monkeypatch.setenv("HF_DEBIAS_PRECISION", way.get("precision", "float32"))
    pictures = [photo.rotate(angle) for photo in photos for angle in range(0, 360, 60)]
    encoder = load_encoder(image_folders["vit"], images=True, backend=way.get("backend", "torch"))
    alone = encoder.embed(pictures)[0]
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    monkeypatch.setattr(torch, "set_num_threads", lambda _: None)
    assert torch.equal(encoder.embed(pictures)[0], alone)


def test_an_encoder_that_int8_distorts_is_refused(tiny_encoder, empty_cache, monkeypatch):
    monkeypatch.setattr(runner, "_MOST_INT8_ERROR", 0)
    with pytest.raises(InputError, match="off the true ones"):
        TextEncoder.load(tiny_encoder, backend="openvino").encode(ROWS)


def test_an_unknown_or_missing_back_end_is_refused(monkeypatch):
    with pytest.raises(InputError, match="'torch', 'openvino'"):
        check_backend("onnxruntime")
    monkeypatch.setitem(sys.modules, "openvino", None)
    with pytest.raises(InputError, match=r'pip install ".\[openvino\]"'):
        TextEncoder.load("never read", backend="openvino")


def test_half_precision_is_recorded_and_cached_apart(tiny_encoder, empty_cache, as_if_on_a_gpu, monkeypatch):
    encoder = TextEncoder.load(tiny_encoder)
    exact = encoder.encode(ROWS)
    as_if_on_a_gpu()
    assert encoder.record() == {"backend": "torch", "precision": "mixed float16"}
    assert 0 < (encoder.encode(ROWS) - exact).abs().max() < 1e-3
    monkeypatch.setenv("HF_DEBIAS_PRECISION", "float32")
    assert encoder.record()["precision"] == "float32"
    assert torch.equal(encoder.encode(ROWS), exact)
    monkeypatch.setenv("HF_DEBIAS_PRECISION", "fp32")
    with pytest.raises(InputError, match="HF_DEBIAS_PRECISION"):
        encoder.encode(ROWS)


def test_half_precision_images_are_cached_apart(empty_cache, as_if_on_a_gpu):
    from PIL import Image

    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    vision = transformers.CLIPVisionConfig(image_size=8, patch_size=4, **sizes).to_dict()
    config = hf_debias.DoubleCCAConfig(vision_config=vision, embedding_size=16, projected=True)
    processor = transformers.CLIPImageProcessor(size={"shortest_edge": 8}, crop_size=8)
    encoder = ImageEncoder(ImageTower.from_config(config).eval(), processor, config)
    pictures = [Image.new("RGB", (8, 8), "red")]
    exact = encoder.encode(pictures)[0]
    as_if_on_a_gpu()
    assert 0 < (encoder.encode(pictures)[0] - exact).abs().max() < 0.01


def test_rows_that_overflow_in_half_precision_are_done_again():
    inputs = torch.tensor([[1.0001, 1.0], [1e5, 1.0]])
    embeddings = precision.embed_in(precision.HALF, lambda batch: (batch["x"] @ torch.eye(2)).float(), {"x": inputs})
    assert embeddings.tolist() == [[1.0, 1.0], [1e5, 1.0]]


def test_half_precision_is_not_tried_again_after_it_has_overflowed():
    types = []

    def forward(layer, batch):
        types.append((outputs := layer(batch["x"])).dtype)
        return outputs.float()

    batches = [([row], {"x": torch.tensor([[size]])}) for row, size in enumerate([torch.nan, 1.0, 1e9, 1e9, 1.0])]
    layer = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.ones_(layer.weight)
    outputs = [each.item() for _, each in runner.Runner(layer, forward, precision.HALF).run(batches)]
    assert outputs[1:] == [1.0, 1e9, 1e9, 1.0]
    assert types == [torch.float16, torch.float32, torch.float16, torch.float16, *[torch.float32] * 3]


def test_each_launched_process_takes_its_own_gpu(monkeypatch):
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda check_available: torch.device("cuda"))
    monkeypatch.setattr(torch.accelerator, "device_count", lambda: 2)
    assert best_device() == torch.device("cuda")
    monkeypatch.setenv("LOCAL_RANK", "3")
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "4")
    assert best_device() == torch.device("cuda:1")
