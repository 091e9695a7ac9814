"""Saving a model so that a failure leaves the folder as it was."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from transformers.dynamic_module_utils import get_relative_import_files
from transformers.utils import ADAPTER_CONFIG_NAME

from hf_debias.data.outputs import CONFIG, check_model_folder, staged
from hf_debias.encoders.loading import quiet_weights
from hf_debias.errors import InputError, warn
from hf_debias.hub.model_files import file_names, superseded
from hf_debias.models.portable import CARD, CHART
from hf_debias.processes import is_main_process


def save_model(model: Any, folder: Path, *, overwrite: bool) -> None:
    """Save for a command. Of several processes, which all hold the same model, the first saves."""
    if is_main_process():
        settings = model.config.fit_settings
        was_trained = settings.get("fine_tuning") or settings.get("repair", {}).get("depth") == "deep"
        with quiet_weights(), rescuing(model) if was_trained else nullcontext():
            check_model_folder(folder, overwrite=overwrite)  # again, since another run may have finished meanwhile
            model.save_pretrained(folder)


@contextmanager
def rescuing(model: Any) -> Iterator[None]:
    """If the block is interrupted or cannot write, keep a fine-tuned model, whose weights are in no cache."""
    try:
        yield
    except (InputError, OSError, KeyboardInterrupt):
        _rescue(model)
        raise


@contextmanager
def staged_model(model: Any, folder: Path) -> Iterator[Path]:
    """Yield a folder to save a model in. If the block succeeds, that model takes the place of the one in `folder`."""
    ours = hasattr(model, "card_files")  # a model of ours, or a repaired one
    with staged(folder, lambda draft: _replaced_files(folder, draft, ours=ours)) as draft:
        draft.mkdir()
        for name in (CARD, CHART):
            if ours and (folder / name).is_file():  # so that its owner's edits are kept
                shutil.copyfile(folder / name, draft / name)
        yield draft
        if ours and (folder / ADAPTER_CONFIG_NAME).exists() and not (draft / ADAPTER_CONFIG_NAME).exists():
            raise InputError(
                f"{folder} holds an adapter, which would be loaded in place of this model. Name a new folder."
            )
    if ours:
        model.card_path = (folder / CARD).resolve()


def _replaced_files(folder: Path, draft: Path, *, ours: bool) -> Iterator[str]:
    """The files of the model in `folder` that the draft supersedes. Only our models bring all that they need."""
    if not ((folder / CONFIG).is_file() and (draft / CONFIG).is_file()):
        return
    yield from superseded(file_names(folder), file_names(draft), with_preprocessor=ours)
    with suppress(KeyError, OSError, TypeError, ValueError):  # a damaged model's code stays
        config = json.loads((folder / CONFIG).read_bytes())
        if ours and "fit_settings" in config:
            yield CHART
            entry = folder / f"{config['auto_map']['AutoModel'].partition('.')[0]}.py"
            yield from (Path(file).name for file in (entry, *get_relative_import_files(entry)))


def _rescue(model: Any) -> None:
    with suppress(OSError):
        spare = Path(tempfile.mkdtemp(prefix="hf_debias-model-"))
        try:
            model.save_pretrained(spare)
            warn(f"The run did not finish, so the fine-tuned model is kept in {spare}. Move it to a lasting place.")
        finally:
            spare.rmdir()  # which succeeds only if it is empty
