"""Saving a model so that a failure leaves no half-written folder."""

import shutil
from pathlib import Path
from typing import Any

from hf_debias.data.outputs import staged
from hf_debias.hub.loading import quiet_weights
from hf_debias.models.portable import CARD, CHART


def save_model(model: Any, folder: Path) -> None:
    """Save beside `folder`, then move the files into place."""
    with staged(folder) as draft, quiet_weights():
        if (folder / CARD).is_file():  # so that its owner's edits are kept
            draft.mkdir()
            shutil.copyfile(folder / CARD, draft / CARD)
        model.save_pretrained(draft)
        has_chart = (draft / CHART).exists()
    if not has_chart:  # an earlier model's
        (folder / CHART).unlink(missing_ok=True)
