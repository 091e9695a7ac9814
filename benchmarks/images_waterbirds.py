"""Worst-group accuracy of every image method on Waterbirds.

    python benchmarks/images_waterbirds.py FOLDER

FOLDER holds the image folders `train` and `test`, each with a metadata.csv of `file_name`, `label` (landbird or
waterbird) and `background`. Each image is encoded once, and comes from the embedding cache after that.
"""

import argparse
from pathlib import Path
from typing import Any

import torch

import hf_debias
from hf_debias.data.images import image_sources
from hf_debias.data.tables import read_table
from hf_debias.encoders.image import ImageEncoder
from hf_debias.vision.settings import METHODS

KINDS = {
    "landbird": "a sparrow, a warbler, a woodpecker, a finch, a wren, a blackbird, a flycatcher, a jay, "
    "a hummingbird, a crow",
    "waterbird": "a gull, a tern, an albatross, a grebe, a pelican, a cormorant, a duck, a puffin, an auklet, a loon",
}
BACKGROUND = {
    "land": ["on land", "in a forest", "in a bamboo forest"],
    "water": ["on water", "in the ocean", "on a lake"],
}
PROMPTS: dict[str, dict[str, Any]] = {"labels": {"labels": {label: f"a photo of a {label}" for label in KINDS}}}
PROMPTS["confounder"] = PROMPTS["labels"] | {"confounders": {"background": BACKGROUND}}
PROMPTS["kinds"] = PROMPTS["confounder"] | {
    "kinds": {label: [f"a photo of {kind}" for kind in kinds.split(", ")] for label, kinds in KINDS.items()}
}
LANGUAGE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def runs(train: Path) -> list[tuple[str, dict[str, Any]]]:
    """Which prompts to build from, and with which options."""
    return [
        ("labels", {"method": "plain"}),
        ("labels", {"method": "waffle"}),
        *(("labels", {"seed": seed}) for seed in range(5)),
        ("labels", {"first_cca_only": True}),
        ("labels", {"language_model": LANGUAGE_MODEL}),
        *(("confounder", {"method": method}) for method in METHODS[2:]),
        *(("kinds", {"method": method}) for method in METHODS if method != "waffle"),
        *((name, {images: train}) for name in ("confounder", "kinds") for images in ("unlabeled", "labeled")),
    ]


def main() -> None:
    """Print one line per run."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--split", default="test", help="the sub-folder to measure on")
    parser.add_argument("--start", type=int, default=0, help="the first run to do")
    parser.add_argument("--stop", type=int, help="the first run not to do")
    arguments = parser.parse_args()
    table = read_table(arguments.folder / arguments.split)
    embeddings = None
    for name, options in runs(arguments.folder / "train")[arguments.start : arguments.stop]:
        model = hf_debias.zero_shot(PROMPTS[name], verbose=False, **options)
        if embeddings is None:  # all runs share the tower
            encoder = ImageEncoder(model.tower, model.image_processor, model.config)
            embeddings = encoder.encode(image_sources(table), "Encoding images")[0].to(model.device)
        with torch.no_grad():
            confidence, ids = model.classify(embeddings).logits.softmax(1).max(1)
        report = hf_debias.audit(
            predictions=[model.config.id2label[index] for index in ids.tolist()],
            references=table.columns["label"],
            groups=table.columns["background"],
        )
        low, high = report.intervals["worst_group_accuracy"]
        shown = " ".join(f"{key}={getattr(value, 'name', value)}" for key, value in options.items() if key != "method")
        print(
            f"{name:10} {model.config.fit_settings['method']:20} worst {100 * report.worst_group_accuracy:.1f} "
            f"({100 * low:.0f} to {100 * high:.0f})  accuracy {100 * report.accuracy:.1f}  "
            f"confidence {100 * confidence.mean():.1f}  {shown}",
            flush=True,
        )


if __name__ == "__main__":
    main()
