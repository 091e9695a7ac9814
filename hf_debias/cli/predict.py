"""`hf-debias predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hf_debias.cli.options import DATA_HELP, Overwrite, TextColumns
from hf_debias.data.outputs import check_output_file
from hf_debias.terminal import console


def predict(
    model: Annotated[str, Argument(metavar="MODEL", help="A classifier's folder or Hub id.")],
    data: Annotated[str, Argument(metavar="DATA", help=DATA_HELP)],
    out: Annotated[Path, Option(metavar="FILE", help="The file to write. Its ending sets the format.")],
    text_column: TextColumns = None,
    overwrite: Overwrite = False,
) -> None:
    """Add a prediction and each label's score to every row."""
    check_output_file(out, overwrite=overwrite)

    from hf_debias.data.tables import check_table_output, read_table, write_table
    from hf_debias.text.prediction import model_text_columns, with_predictions

    text_columns = model_text_columns(model, text_column)
    table = read_table(data, expect=text_columns, split="test")
    check_table_output(out, table.columns)
    write_table(out, with_predictions(table, model, text_columns))
    console().print(f"Wrote {len(table):,} predictions to {out}", soft_wrap=True)
