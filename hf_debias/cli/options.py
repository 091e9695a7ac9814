"""Options that several subcommands share."""

from typing import Annotated

from typer import Option

TextColumns = Annotated[
    list[str] | None,
    Option("--text-column", metavar="NAME", help="The column with the texts. Give it twice for sentence pairs."),
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what an earlier run wrote to --out.")]

DATA_HELP = "A CSV, TSV, JSON Lines, JSON, Parquet or xlsx file, a save_to_disk folder or a Hub dataset id."
