"""`hf-debias predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hf_debias.cli.options import DATA_HELP, Overwrite, TextColumns
from hf_debias.data.outputs import check_output_file
from hf_debias.errors import InputError
from hf_debias.terminal import console


def predict(
    model: Annotated[str, Argument(metavar="MODEL", help="A text or image classifier's folder or Hub id.")],
    data: Annotated[str, Argument(metavar="DATA", help=f"{DATA_HELP} Or a folder of images.")],
    out: Annotated[Path, Option(metavar="FILE", help="The file to write. Its ending sets the format.")],
    text_column: TextColumns = None,
    image_column: Annotated[str | None, Option(metavar="NAME", help="The column with images or their paths.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Add a prediction and each label's score to every row."""
    check_output_file(out, overwrite=overwrite)

    from hf_debias.data.tables import check_table_output, read_table, write_table
    from hf_debias.encoders.text_classifier import model_text_columns
    from hf_debias.text.prediction import with_predictions
    from hf_debias.vision.prediction import takes_images, with_image_predictions, without_pixels

    if takes_images(model):
        if text_column:
            raise InputError(f"{model} classifies images. Drop --text-column; --image-column names their column.")
        table = read_table(data, expect=[image_column] if image_column else (), split="test")
        shown = table if out.suffix.lower() == ".parquet" else without_pixels(table)
        check_table_output(out, shown.columns)
        columns = with_image_predictions(table, shown, model, image_column)
    else:
        if image_column:
            raise InputError(f"{model} classifies texts. Drop --image-column; --text-column names their column.")
        text_columns = model_text_columns(model, text_column)
        table = read_table(data, expect=text_columns, split="test")
        check_table_output(out, table.columns)
        columns = with_predictions(table, model, text_columns)
    write_table(out, columns)
    count = sum(cell is not None for cell in columns["prediction"])
    console().print(f"Wrote {count:,} predictions to {out}", soft_wrap=True)
