"""`hf-debias export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hf_debias.terminal import console


def export(
    model: Annotated[str, Argument(metavar="MODEL", help="The folder or Hub id of a model from fit.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the encoder.")],
) -> None:
    """Save the debiased text encoder for sentence-transformers."""
    from hf_debias.hub.sentence_export import export_sentence_transformer

    export_sentence_transformer(model, out)
    console().print(f"Saved the encoder to {out}", soft_wrap=True)
