"""Options that several subcommands share."""

import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from hf_debias.data.outputs import check_writable_folder
from hf_debias.encoders.settings import DEFAULT_BACKBONE, DEFAULT_ENCODER, DEFAULT_PAIR_ENCODER
from hf_debias.errors import InputError, warn

TextColumns = Annotated[
    list[str] | None,
    Option("--text-column", metavar="NAME", help="The column with the texts. Give it twice for sentence pairs."),
]
LabelColumn = Annotated[str, Option("--label-column", metavar="NAME", help="The column with the labels.")]
LabelColumns = Annotated[
    list[str] | None,
    Option("--label-column", metavar="NAME", help="The column with the labels (label), or one for each of several."),
]
PromptsFile = Annotated[Path, Option("--prompts", metavar="FILE", help="The TOML file that describes the shortcut.")]
Validation = Annotated[
    str | None,
    Option("--validation", metavar="DATA", help="Rows for jtt, afr, ccr, dfr and group-dro; else a fifth of the rest."),
]
Encoder = Annotated[
    str | None,
    Option(
        "--encoder",
        metavar="MODEL",
        help=f"Hub id or folder; {DEFAULT_ENCODER}, for pairs in fit {DEFAULT_PAIR_ENCODER}, or for images --backbone.",
    ),
]
Backbone = Annotated[
    str | None,
    Option("--backbone", metavar="MODEL", help=f"The CLIP-like model that reads image prompts; {DEFAULT_BACKBONE}."),
]
OptionalPrompts = Annotated[
    Path | None, Option("--prompts", metavar="FILE", help="The TOML file that describes the shortcut.")
]
GroupColumns = Annotated[
    list[str] | None,
    Option("--group-column", metavar="NAME", help="A column with the shortcut's true values, full or partly filled."),
]
AskCount = Annotated[
    int | None, Option("--ask", metavar="N", help="Ask for the true value of up to N rows, earlier answers included.")
]
AnswersFile = Annotated[
    Path | None,
    Option("--answers", metavar="FILE", help="Where answers are kept. Without a terminal, questions go there."),
]
Backend = Annotated[
    str, Option("--backend", metavar="NAME", help="torch, or openvino (int8, fast on CPUs, nearly exact).")
]
Precision = Annotated[
    str | None,
    Option("--precision", metavar="NAME", help="auto (the quickest on this machine), float32 (exact) or bfloat16."),
]
Prefix = Annotated[
    str | None, Option("--prefix", metavar="TEXT", help="Put this before each text, not the encoder's own.")
]
MaxLength = Annotated[
    int | None, Option("--max-length", metavar="N", help="Tokens read per text; at most 256 by default.")
]
Encoding = Annotated[
    str | None, Option("--encoding", metavar="NAME", help="The tables' text encoding, such as utf-8; else guessed.")
]
ImageColumn = Annotated[
    str | None, Option("--image-column", metavar="NAME", help="The column with images or their paths.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what an earlier run wrote to --out.")]
ShowOffensive = Annotated[bool, Option("--show-offensive", help="Also print texts that may be offensive.")]

DATA_HELP = "A table (CSV, TSV, JSON, Parquet, Arrow or xlsx; packed or in shards), a saved or a Hub dataset."
EXAMPLES_HELP = f"{DATA_HELP} Or a folder of images."


def next_command(arguments: list[str], options: dict[str, Any]) -> str:
    """The next step, with the options that it must share with this one."""
    given = ((flag, value) for flag, each in options.items() for value in (each if isinstance(each, list) else [each]))
    flags = (word for flag, value in given if value is not None for word in (flag, str(value)))
    return shlex.join(["hf-debias", *arguments, *flags])


def beside(out: Path, ending: str) -> Path:
    """A file next to a model's folder, for what shows training rows and so must not be shared with it."""
    folder = out.resolve() if out.name in ("", "..") else out
    return folder.with_name(f"{folder.name}-{ending}")


def answers_beside(out: Path, ask: int | None, answers: Path | None) -> Path | None:
    """The answers file that was named, or if there will be questions, one next to the model."""
    return answers or (beside(out, "answers.csv") if ask else None)


def checkpoints_beside(out: Path) -> Path | None:
    """A folder next to the model, from which a run resumes."""
    folder = beside(out, "checkpoints")
    try:
        check_writable_folder(folder)
    except InputError:  # as next to a mounted folder
        warn(f"{folder} cannot be written, so this run cannot be resumed. Name a folder with --checkpoints.")
        return None
    return folder
