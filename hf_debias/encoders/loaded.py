"""A model that is already in memory, as a folder. An encoder that is read from there is a copy, free to be trained."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from transformers import AutoImageProcessor, PreTrainedModel

from hf_debias.encoders.loading import check_not_fitted, load_tokenizer, loading
from hf_debias.encoders.recipes import family_name, recipe_files
from hf_debias.errors import InputError


def origin_of(model: Any) -> str:
    """The Hub id or the folder that a `PreTrainedModel` or a `SentenceTransformer` came from, if any."""
    if isinstance(model, PreTrainedModel):
        check_not_fitted(model.config, "This model")
        return model.name_or_path
    if not any(kind.__name__ == "SentenceTransformer" for kind in type(model).__mro__):  # slow to import
        raise InputError(
            f"The encoder is a {type(model).__name__}. Give a Hub id, a folder, a SentenceTransformer or a "
            "PreTrainedModel (of a PEFT model, its merge_and_unload())."
        )
    return next((part.name_or_path for part in model.modules() if isinstance(part, PreTrainedModel)), "")


@contextmanager
def as_folder(model: Any) -> Iterator[str]:
    """Yield a folder with the model's present weights. Errors in the block name the model, and not the folder."""
    origin = origin_of(model)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch, family_name(origin) or "model")  # the name can decide the prefix
        with loading(origin, "encoder"):
            if isinstance(model, PreTrainedModel):
                _save_companions(model, origin, folder)
                model.save_pretrained(folder)
            else:
                model.save(str(folder), create_model_card=False)
        try:
            yield str(folder)
        except InputError as error:
            raise InputError(str(error).replace(str(folder), origin or type(model).__name__)) from error


def _save_companions(model: Any, origin: str, folder: Path) -> None:
    """A `PreTrainedModel` holds neither its preprocessing nor its pooling, so they come from where it did."""
    if not origin:
        raise InputError(
            "This encoder was not loaded from a folder or the Hub, so its tokenizer or image processor is unknown. "
            "Save both to one folder with save_pretrained, and give that folder."
        )
    config = model.config
    if hasattr(config.get_text_config(), "vocab_size") and model.main_input_name != "pixel_values":
        load_tokenizer(origin, "encoder").save_pretrained(folder)
        for file, path in recipe_files(origin).items():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / file)
    takes_images = model.main_input_name == "pixel_values" or hasattr(config, "vision_config")
    if takes_images and config.model_type != "timm_wrapper":  # timm keeps it in the config
        AutoImageProcessor.from_pretrained(origin, trust_remote_code=False).save_pretrained(folder)
