"""`hf-debias demo`."""

import tomllib
from pathlib import Path
from typing import Annotated

from typer import Option

from hf_debias.cli.demo_data import PROMPTS, demo_splits
from hf_debias.cli.options import Precision
from hf_debias.data.outputs import check_new_folder, staged
from hf_debias.encoders.settings import takes_precision
from hf_debias.terminal import console


@takes_precision
def demo(
    out: Annotated[
        Path | None, Option(metavar="DIR", help="A new folder in which to keep the data, the prompts and the model.")
    ] = None,
    encoder: Annotated[str, Option(metavar="MODEL", help="The encoder's Hub id or folder.")] = "intfloat/e5-small-v2",
    precision: Precision = None,
) -> None:
    """See a shortcut and its fix on synthetic reviews, in a minute."""
    if out is not None:
        check_new_folder(out)
    train, test = demo_splits()
    show = console().print
    show(
        f"These {len(train['text'])} synthetic reviews have a planted shortcut: nearly all complaints are formal, and "
        "nearly all praise is casual. No training row says which style it has. This is all that we tell hf_debias:\n"
    )
    show(PROMPTS, style="cyan")

    from hf_debias.data.tables import write_table
    from hf_debias.fitting.api import fit
    from hf_debias.hub.saving import save_model

    model = fit(train, tomllib.loads(PROMPTS), eval_data=test, encoder=encoder)
    before, after = (figures["worst_group_accuracy"] for figures in model.config.fit_settings["evaluation"].values())
    show(f"Worst-group accuracy: {before:.0%} for a plain classifier (erm), {after:.0%} with the shortcut described.")
    if out is None:
        show("To keep the data, the prompts and the model, run: hf-debias demo --out demo")
        return
    with staged(out) as draft:
        save_model(model, draft / "model", overwrite=False)
        write_table(draft / "train.csv", train)
        write_table(draft / "test.csv", test)
        (draft / "prompts.toml").write_text(PROMPTS, encoding="utf-8")
    show(f"Saved train.csv, test.csv, prompts.toml and model/ to {out}", soft_wrap=True)
