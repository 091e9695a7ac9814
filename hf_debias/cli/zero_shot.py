"""`hf-debias zero-shot`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from hf_debias.cli.options import Backend, Encoding, ImageColumn, Overwrite, Precision
from hf_debias.data.outputs import check_model_folder
from hf_debias.data.prompts import read_prompts
from hf_debias.encoders.settings import DEFAULT_BACKEND, takes_precision
from hf_debias.terminal import console
from hf_debias.zeroshot.settings import (
    DEFAULT_BACKBONE,
    DEFAULT_CALIBRATION,
    DEFAULT_RIDGE,
    DEFAULT_SENTENCE_ENCODER,
    IMAGE_METHODS,
    METHODS,
    check_prompts,
)


@takes_precision
def zero_shot(
    prompts: Annotated[Path, Option(metavar="FILE", help="The TOML file that describes the labels and the shortcut.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the model.")],
    method: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help=f"{', '.join(METHODS)}; with images, also {', '.join(IMAGE_METHODS)}. By default, the most robust "
            "one that the prompts allow.",
        ),
    ] = None,
    backbone: Annotated[
        str,
        Option(
            metavar="MODEL",
            help="A transformers CLIP or SigLIP model (Hub id or folder), or an open_clip model: RN50:openai, "
            "hf-hub:ID or local-dir:FOLDER.",
        ),
    ] = DEFAULT_BACKBONE,
    sentence_encoder: Annotated[
        str, Option(metavar="MODEL", help="DoubleCCA's sentence-transformers model: Hub id or folder.")
    ] = DEFAULT_SENTENCE_ENCODER,
    backend: Backend = DEFAULT_BACKEND,
    precision: Precision = None,
    unlabeled: Annotated[
        str | None, Option(metavar="FOLDER", help="Adjust the head to these images. No label is read.")
    ] = None,
    labeled: Annotated[
        str | None, Option(metavar="FOLDER", help="Adjust the head to these images and their labels.")
    ] = None,
    label_column: Annotated[str, Option(metavar="NAME", help="The column of --labeled with the labels.")] = "label",
    image_column: ImageColumn = None,
    encoding: Encoding = None,
    language_model: Annotated[
        str | None,
        Option(metavar="MODEL", help="Let this model write more sentences: Hub id, folder, or name at --endpoint."),
    ] = None,
    endpoint: Annotated[
        str | None, Option(metavar="URL", help="A chat completion server to ask. Put its key in HF_DEBIAS_API_KEY.")
    ] = None,
    sentences: Annotated[
        int | None, Option(metavar="N", help="Built-in sentences per class; by default up to 84.")
    ] = None,
    dimensions: Annotated[
        int | None, Option(metavar="N", help="Size of the first CCA's space; 64 by default, more for many classes.")
    ] = None,
    ridge: Annotated[
        float, Option(metavar="X", help="The first CCA's regularisation, in mean variances.")
    ] = DEFAULT_RIDGE,
    first_cca_only: Annotated[bool, Option("--first-cca-only", help="Ablate DoubleCCA: skip the second CCA.")] = False,
    calibration: Annotated[
        float, Option(metavar="X", help="The strength of Orth-Cali's calibration; 0 is off.")
    ] = DEFAULT_CALIBRATION,
    seed: Annotated[int, Option(metavar="N", help="Random seed for the sentences, sampling and training.")] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Build an image classifier from descriptions, without training images."""
    check_model_folder(out, overwrite=overwrite)
    check_prompts(read_prompts(prompts))  # a typo should not have to wait for torch

    from hf_debias.hub.saving import save_model
    from hf_debias.zeroshot import api

    model = api.zero_shot(
        prompts,
        method=method,
        backbone=backbone,
        sentence_encoder=sentence_encoder,
        backend=backend,
        unlabeled=unlabeled,
        labeled=labeled,
        label_column=label_column,
        image_column=image_column,
        encoding=encoding,
        language_model=language_model,
        endpoint=endpoint,
        sentences=sentences,
        dimensions=dimensions,
        ridge=ridge,
        first_cca_only=first_cca_only,
        calibration=calibration,
        seed=seed,
    )
    save_model(model, out, overwrite=overwrite)
    console().print(f"Saved the model to {out}", soft_wrap=True)
