"""`hf-debias predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hf_debias.cli.options import DATA_HELP, Backend, Encoding, ImageColumn, Overwrite, Precision, TextColumns
from hf_debias.data.outputs import check_output_file
from hf_debias.encoders.settings import DEFAULT_BACKEND, check_backend, takes_precision
from hf_debias.processes import is_main_process
from hf_debias.terminal import console


@takes_precision
def predict(
    model: Annotated[str, Argument(metavar="MODEL", help="A text or image classifier's folder or Hub id.")],
    data: Annotated[str, Argument(metavar="DATA", help=f"{DATA_HELP} Or a folder of images.")],
    out: Annotated[Path, Option(metavar="FILE", help="The file to write. Its ending sets the format.")],
    text_column: TextColumns = None,
    image_column: ImageColumn = None,
    backend: Backend = DEFAULT_BACKEND,
    precision: Precision = None,
    overwrite: Overwrite = False,
    encoding: Encoding = None,
) -> None:
    """Add a prediction and each label's score to every row."""
    check_output_file(out, overwrite=overwrite)
    check_backend(backend)

    from hf_debias.classifiers.api import write_predictions
    from hf_debias.classifiers.score_columns import PredictionFile

    file = PredictionFile(out, is_written=is_main_process())
    count = write_predictions(model, data, file, text_column, image_column, backend, encoding)
    console().print(f"Wrote {count:,} prediction{'s' * (count != 1)} to {out}", soft_wrap=True)
