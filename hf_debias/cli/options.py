"""Options that several subcommands share."""

import shlex
from itertools import chain, count
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from hf_debias.data.outputs import check_writable_folder
from hf_debias.encoders.settings import DEFAULT_BACKBONE, DEFAULT_ENCODER, DEFAULT_PAIR_ENCODER
from hf_debias.errors import InputError, warn

TextColumns = Annotated[
    list[str] | None,
    Option(
        "--text-column",
        metavar="NAME",
        help="The column with the texts (default: text). Give it twice for sentence pairs.",
    ),
]
LabelColumn = Annotated[str, Option("--label-column", metavar="NAME", help="The column with the labels.")]
LabelColumns = Annotated[
    list[str] | None,
    Option(
        "--label-column",
        metavar="NAME",
        help="The column with the labels (default: label). Repeat it for a multi-label task.",
    ),
]
PromptsFile = Annotated[Path, Option("--prompts", metavar="FILE", help="The TOML file that describes the shortcut.")]
Validation = Annotated[
    str | None,
    Option(
        "--validation",
        metavar="DATA",
        help="Validation rows for jtt, afr, ccr, dfr and group-dro (default: a fifth of the training rows).",
    ),
]
Encoder = Annotated[
    str | None,
    Option(
        "--encoder",
        metavar="MODEL",
        help=f"The model that turns rows into embeddings: a Hub id or folder (default: {DEFAULT_ENCODER}; for sentence "
        f"pairs in fit, compare and a deep repair, {DEFAULT_PAIR_ENCODER}; for images, --backbone).",
    ),
]
Backbone = Annotated[
    str | None,
    Option(
        "--backbone",
        metavar="MODEL",
        help=f"The CLIP-like model that matches images to prompts (default: {DEFAULT_BACKBONE}).",
    ),
]
OptionalPrompts = Annotated[
    Path | None, Option("--prompts", metavar="FILE", help="The TOML file that describes the shortcut.")
]
GroupColumns = Annotated[
    list[str] | None,
    Option(
        "--group-column",
        metavar="NAME",
        help="A column with each row's group, such as its dialect or background. It may be partly filled.",
    ),
]
AskCount = Annotated[
    int | None,
    Option("--ask", metavar="N", help="Ask you for the true group of up to N rows, counting earlier answers."),
]
AnswersFile = Annotated[
    Path | None,
    Option(
        "--answers",
        metavar="FILE",
        help="Keeps your answers to --ask. Without a terminal, the questions are written there to fill in.",
    ),
]
Backend = Annotated[
    str,
    Option(
        "--backend", metavar="NAME", help="What runs the model: torch, or openvino (int8, fast on CPUs, nearly exact)."
    ),
]
Precision = Annotated[
    str | None,
    Option("--precision", metavar="NAME", help="auto (the quickest on this machine), float32 (exact) or bfloat16."),
]
Prefix = Annotated[
    str | None,
    Option("--prefix", metavar="TEXT", help="Put this before each text, in place of the encoder's usual prefix."),
]
MaxLength = Annotated[
    int | None, Option("--max-length", metavar="N", help="Tokens read per text; at most 256 by default.")
]
Encoding = Annotated[
    str | None,
    Option("--encoding", metavar="NAME", help="The tables' text encoding, such as utf-8 (default: guessed)."),
]
ImageColumn = Annotated[
    str | None, Option("--image-column", metavar="NAME", help="The column with images or their paths.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what an earlier run wrote to --out.")]
ShowOffensive = Annotated[bool, Option("--show-offensive", help="Also print texts that may be offensive.")]

DATA_HELP = "A table (CSV, TSV, JSON, Parquet, Arrow or xlsx, also compressed or in shards), or a saved or Hub dataset."
EXAMPLES_HELP = f"{DATA_HELP} Or a folder of images."


def next_command(arguments: list[str], options: dict[str, Any], out: str) -> str:
    """The next step, with the options that it must share with this one, and a name like `out` that is still free."""
    names = chain([out], (f"{out}-{number}" for number in count(2)))
    options = options | {"--out": next(name for name in names if not Path(name).exists())}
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
