"""Do saved models score the same without hf_debias, on older releases of transformers?

    python -m benchmarks.portability FOLDER [--real]

Each release is installed under FOLDER, beside this environment's torch. The models are tiny and random, or with --real
built on pretrained encoders. The exit status is 1 if a probability or an embedding differs by more than 1e-4.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import warnings
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers as tf
from PIL import Image
from tokenizers import Tokenizer, models

import hf_debias

TOLERANCE = 1e-4
RELEASES = {
    "4.57": ["transformers==4.57.6", "tokenizers==0.22.1", "huggingface_hub==0.36.2"],
    "5.0": ["transformers==5.0.0", "tokenizers==0.22.2", "huggingface_hub==1.3.7", "httpx", "httpcore", "typer-slim"],
    "installed": [],
}
WORDS = ["good", "dull", "food", "place", "wine"]
TEXTS = ["the food was good", "a dull place " * 100]
REAL = {
    "intfloat/e5-small-v2": False,
    "google/siglip-base-patch16-224": True,
    "facebook/dinov2-small": True,
    "microsoft/resnet-50": True,
    "timm/resnet18.a1_in1k": True,
}
SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
TEXT = SIZES | {"vocab_size": 30, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 1, "initializer_range": 0.2}
DECODER = TEXT | {"num_key_value_heads": 2, "head_dim": 16}
VISION = SIZES | {"image_size": 32, "patch_size": 16}
TINY_TEXT = {
    "bert": TEXT,
    "xlm-roberta": TEXT,
    "t5": TEXT | {"d_ff": 32, "d_kv": 16},
    "modernbert": TEXT | {"global_rope_theta": 50.0, "local_rope_theta": 20.0, "cls_token_id": 1, "sep_token_id": 1},
    "qwen3": DECODER | {"rope_theta": 50.0},
    "gemma3_text": DECODER | {"rope_local_base_freq": 20.0, "use_bidirectional_attention": True, "sliding_window": 64},
}
TINY_IMAGE = {
    "clip": {"text_config": TEXT, "vision_config": VISION},
    "siglip": {"text_config": TEXT, "vision_config": VISION},
    "vit": VISION,
    "dinov2": VISION,
    "resnet": {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]},
    "convnext": {"hidden_sizes": [8, 16], "depths": [1, 1], "num_stages": 2},
    "swin": {"image_size": 32, "embed_dim": 8, "depths": [1, 1], "num_heads": [1, 2], "window_size": 2},
}
SCORE = """
import json, sys, traceback, transformers
results = {"version": transformers.__version__}
for folder, (task, inputs) in json.load(sys.stdin).items():
    try:
        scores = transformers.pipeline(task, folder, trust_remote_code=True)(inputs, top_k=3)
        features = "feature-extraction" if task.startswith("text") else "image-feature-extraction"
        vectors = transformers.pipeline(features, folder, trust_remote_code=True)(inputs)
        results[folder] = [
            [each["score"] for each in sorted(row, key=lambda each: each["label"])] + vector[0]
            for row, vector in zip(scores, vectors)
        ]
    except Exception:
        results[folder] = traceback.format_exc()
assert "hf_debias" not in sys.modules
print(json.dumps(results))
"""


def tiny_encoders(folder: Path) -> dict[str, bool]:
    """Save random encoders, and say of each folder whether it takes images."""
    letters = {token: index for index, token in enumerate(["<pad>", "<unk>", *" abcdefghijklmnopqrstuvwxyz"])}
    backend = Tokenizer(models.BPE(letters, [], unk_token="<unk>"))
    tokenizer = tf.PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="<pad>", unk_token="<unk>")
    for kind, settings in (TINY_TEXT | TINY_IMAGE).items():
        tf.AutoModel.from_config(tf.AutoConfig.for_model(kind, **settings)).save_pretrained(folder / kind)
        tokenizer.save_pretrained(folder / kind)
        tf.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32).save_pretrained(folder / kind)
    return {str(folder / kind): kind in TINY_IMAGE for kind in TINY_TEXT | TINY_IMAGE}


def models_around(source: str, inputs: list[str], *, images: bool) -> dict[str, Any]:
    """Our models for this encoder, with random projections and heads."""
    train = {"image" if images else "text": inputs, "label": list("abc") * 8, "style": ["old", "new"] * 12}
    prift: Any = hf_debias.fit(train, group_column="style", encoder=source, strength=1.0, verbose=False)
    torch.nn.init.orthogonal_(prift.debias.directions)
    torch.nn.init.normal_(prift.classifier.weight)
    if tf.AutoConfig.from_pretrained(source).model_type not in ("clip", "siglip"):
        return {"prift": prift}
    doublecca = hf_debias.zero_shot(
        {"labels": dict(zip("abc", WORDS, strict=False))}, method="plain", backbone=source, verbose=False
    )
    torch.nn.init.normal_(doublecca.class_head.weight)
    return {"prift": prift, "doublecca": doublecca}


@torch.no_grad()
def outputs(model: Any, inputs: list[str], *, images: bool) -> np.ndarray:
    """Each input's probabilities as `predict` gives them, and then its embedding."""
    scored = hf_debias.predict(model, inputs)
    if images:
        batch = model.image_processor(list(map(Image.open, inputs)), return_tensors="pt")
    else:
        batch = model.tokenizer(inputs, padding=True, truncation=True, return_tensors="pt")
    return np.column_stack([*(list(scored[f"score_{label}"]) for label in "abc"), model.cpu()(**batch).embeddings])


def score_on(release: str, folder: Path, jobs: dict[str, Any], scratch: Path) -> dict[str, Any]:
    """The results of a process that has this release of transformers, and never imports hf_debias."""
    packages = folder / release
    if RELEASES[release] and not packages.is_dir():
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", str(packages)]
        subprocess.run([*install, *RELEASES[release]], check=True)
    variables = {"PYTHONPATH": str(packages), "HF_MODULES_CACHE": str(scratch / f"modules-{release}")}
    done = subprocess.run(
        [sys.executable, "-c", SCORE],
        input=json.dumps(jobs),
        capture_output=True,
        text=True,
        cwd=scratch,
        env=os.environ | variables,
    )
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def main() -> None:
    """Print the largest difference for each model and release."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--real", action="store_true")
    options = parser.parse_args()
    os.environ.update(HF_DEBIAS_CACHE="off", HF_DEBIAS_PRECISION="float32")
    warnings.simplefilter("ignore", hf_debias.DebiasWarning)
    torch.manual_seed(0)
    jobs, expected, passed = {}, {}, True
    with tempfile.TemporaryDirectory() as name:
        scratch, rng = Path(name), np.random.default_rng(0)
        texts = list(map(" ".join, product(WORDS, repeat=2)))[:24]
        pictures = [str(scratch / f"{index}.png") for index in range(24)]
        for picture in pictures:
            Image.fromarray(rng.integers(0, 256, (30, 40, 3), np.uint8)).resize((400, 300)).save(picture)
        for source, images in (REAL if options.real else tiny_encoders(scratch)).items():
            task, inputs = ("image-classification", pictures[:1]) if images else ("text-classification", TEXTS)
            for kind, model in models_around(source, pictures if images else texts, images=images).items():
                saved = str(scratch / f"{kind}_{Path(source).name}")
                model.save_pretrained(saved)
                expected[saved], jobs[saved] = outputs(model, inputs, images=images), (task, inputs)
        for release in RELEASES:
            results = score_on(release, options.folder.resolve(), jobs, scratch)
            for saved, wanted in expected.items():
                failed = isinstance(results[saved], str)
                difference = np.inf if failed else np.abs(np.array(results[saved]) - wanted).max()
                passed &= bool(difference <= TOLERANCE)
                print(
                    f"{results['version']:8} {Path(saved).name:36} {results[saved] if failed else f'{difference:.1e}'}"
                )
    sys.exit(not passed)


if __name__ == "__main__":
    main()
