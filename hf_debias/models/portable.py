"""What makes a saved model whole: its preprocessor, its code and its card travel with the weights."""

import json
import os
import shutil
import sys
import warnings
import weakref
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any, ClassVar

import torch
import transformers
from transformers import PreTrainedModel
from transformers.dynamic_module_utils import get_relative_import_files
from transformers.modeling_outputs import BaseModelOutputWithPooling

from .formats import PIPELINE_TASK
from .hub_files import optional_file

CARD = "README.md"
CHART = "group_accuracy.svg"
_HUB_ARGUMENTS = ("cache_dir", "force_download", "local_files_only", "revision", "subfolder", "token")


def as_features(output: Any) -> BaseModelOutputWithPooling:
    """Our output in the form that the feature-extraction pipelines read. They would take the logits for features."""
    return BaseModelOutputWithPooling(last_hidden_state=output["embeddings"], pooler_output=output["embeddings"])


class PortableModel(PreTrainedModel):
    """A model that also loads where hf_debias is not installed, with `trust_remote_code=True`.

    A subclass names its task's Auto class, the attribute that holds its preprocessor, and that preprocessor's file.
    """

    task_auto_class: ClassVar[str]
    preprocessor_name: ClassVar[str]
    preprocessor_file: ClassVar[str]
    # Set by hf_debias to a function that returns its module for drafts, cards and uploads. Remote code does without.
    sharing: ClassVar[Callable[[], Any] | None] = None
    # An image processor is of a stock class, so only this tells that it belongs to a model of ours.
    preprocessors: ClassVar[weakref.WeakSet[Any]] = weakref.WeakSet()

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        if transformers.__version__.startswith("4."):  # it refuses the names of buffers here
            self.__dict__["_keep_in_fp32_modules_strict"] = None
        self.card_files: dict[str, bytes] = {}
        self.card_path: Path | None = None  # where the card was last saved, and may since have been edited

    def __setattr__(self, name: str, value: Any) -> None:
        if name == self.preprocessor_name and value is not None:
            self.preprocessors.add(value)
        super().__setattr__(name, value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        setattr(self, self.preprocessor_name, state.get(self.preprocessor_name))

    @classmethod
    def load_preprocessor(cls, name: Any, **hub_arguments: Any) -> Any:
        """Load the tokenizer or image processor."""
        raise NotImplementedError

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """Load the model with its preprocessor and card. A missing part is an error."""
        name = pretrained_model_name_or_path
        hub_arguments = hub_arguments_in(kwargs)
        wants_info, task = kwargs.pop("output_loading_info", False), kwargs.pop(PIPELINE_TASK, None)
        model, info = super().from_pretrained(name, *args, output_loading_info=True, **kwargs)
        # Tables of whole numbers, such as Swin's positions, are rebuilt; not every release of transformers saves them.
        rebuilt = {key for key, buffer in model.named_buffers() if not buffer.is_floating_point()}
        if missing := set(info["missing_keys"]) - rebuilt:
            raise _incomplete(name, f"weights for {min(missing)}, so its output would be random")
        if optional_file(name, cls.preprocessor_file, **hub_arguments):
            setattr(model, cls.preprocessor_name, cls.load_preprocessor(name, **hub_arguments))
        elif getattr(model.config, "has_preprocessor", False):
            raise _incomplete(name, cls.preprocessor_file)
        model.card_files = _card_files(name, hub_arguments)
        if str(task).endswith("feature-extraction"):
            model.register_forward_hook(lambda _model, _inputs, output: as_features(output))
        return (model, info) if wants_info else model

    def save_pretrained(
        self,
        save_directory: str | os.PathLike[str],
        is_main_process: bool = True,
        *,
        evaluation: Any = None,
        **kwargs: Any,
    ) -> None:
        """Save the weights, the config, the preprocessor, the code and the card. Your edits to the card are kept.

        If hf_debias is imported, a save that fails or is interrupted leaves the folder as it was.
        `evaluation` is a report of `hf_debias.audit` on this model, for the card. The rest is as in transformers.
        """
        sharing, folder = self._sharing(), Path(save_directory)
        if folder.is_file():
            raise NotADirectoryError(f"{folder} is a file. Name a folder for the model.")
        upload = take_upload_arguments(kwargs, folder) if sharing and kwargs.pop("push_to_hub", False) else None
        if evaluation is not None:
            if sharing is None:
                raise ImportError("Putting an evaluation on the card needs the package. Import hf_debias first.")
            sharing.record_evaluation(self, {"this model": evaluation})
        preprocessor = getattr(self, self.preprocessor_name)
        self.config.has_preprocessor = preprocessor is not None
        writes = is_main_process and _is_first_rank()
        # Every process writes its own part of a distributed checkpoint, so that has to be done in place.
        drafts = writes and sharing and not kwargs.get("distributed_checkpoint")
        with sharing.staged_model(self, folder) if drafts else nullcontext(folder) as draft:
            if writes:
                draft.mkdir(parents=True, exist_ok=True)
                if preprocessor is not None:
                    preprocessor.save_pretrained(draft)
                    _pin_resizer(preprocessor, draft / self.preprocessor_file)
                self._save_code(draft)
                self._save_card(draft)
            # Older releases of transformers write the weights from every process. Newer ones wait for all to call.
            if writes or hasattr(self, "should_save_on_this_rank"):
                super().save_pretrained(draft, is_main_process, **kwargs)
        self.card_path = (folder / CARD).resolve()
        if upload is not None and writes:
            sharing.push_model(self, **upload)

    def push_to_hub(self, repo_id: str, **kwargs: Any) -> Any:
        """Upload all that `save_pretrained` writes, in one commit. It also takes `evaluation`."""
        sharing = self._sharing()
        return sharing.push_model(self, repo_id, **kwargs) if sharing else super().push_to_hub(repo_id, **kwargs)

    def _init_weights(self, module: Any) -> None:
        super()._init_weights(module)
        if hasattr(module, "position_ids"):  # CLIP's tower in transformers 5.0, which leaves these to its wrapper
            module.position_ids = torch.arange(module.position_ids.shape[-1], device=module.position_ids.device)[None]

    @staticmethod
    def _sharing() -> Any:
        return PortableModel.sharing() if PortableModel.sharing else None

    def _save_code(self, folder: Path) -> None:
        own: Any = [kind for kind in type(self).__mro__ if "task_auto_class" in vars(kind)][-1]  # not a user's subclass
        entry = str(sys.modules[own.__module__].__file__)
        for source in {entry, *get_relative_import_files(entry)}:
            shutil.copyfile(source, folder / Path(source).name)
        classes = {"AutoConfig": own.config_class, "AutoModel": own, self.task_auto_class: own}
        self.config.auto_map = {
            auto: f"{kind.__module__.rpartition('.')[2]}.{kind.__name__}" for auto, kind in classes.items()
        }

    def _save_card(self, folder: Path) -> None:
        if self.card_path is not None and self.card_path.is_file():
            self.card_files[CARD] = self.card_path.read_bytes()
        for file, content in self.card_files.items():
            if not (folder / file).exists():
                (folder / file).write_bytes(content)
        if sharing := self._sharing():
            sharing.write_card(self, folder)


def hub_arguments_in(kwargs: dict[str, Any]) -> dict[str, Any]:
    """Those of `from_pretrained`'s arguments that say where and how to fetch files."""
    return {key: kwargs[key] for key in _HUB_ARGUMENTS if key in kwargs}


def _is_first_rank() -> bool:
    """transformers has this check only from 5.15 on, and this file also runs on older releases."""
    return not (
        torch.distributed.is_available() and torch.distributed.is_initialized() and torch.distributed.get_rank()
    )


def _card_files(name: Any, hub_arguments: dict[str, Any]) -> dict[str, bytes]:
    files = {}
    try:
        if card := optional_file(name, CARD, **hub_arguments):
            files[CARD] = card.read_bytes()
        if CHART.encode() in files.get(CARD, b"") and (chart := optional_file(name, CHART, **hub_arguments)):
            files[CHART] = chart.read_bytes()
    except OSError as error:  # predicting needs no card
        warnings.warn(f"The model card was not fetched, so saving would write a new one. {error}", stacklevel=3)
    return files


def _pin_resizer(preprocessor: Any, file: Path) -> None:
    """Without this suffix transformers 4 resizes with Pillow, whose pixels differ. Later releases ignore it."""
    if getattr(preprocessor, "backend", None) == "torchvision":
        settings = json.loads(file.read_bytes())
        settings["image_processor_type"] = settings["image_processor_type"].removesuffix("Fast") + "Fast"
        file.write_text(json.dumps(settings, indent=2) + "\n", encoding="utf-8")


def take_upload_arguments(kwargs: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Remove those of `save_pretrained`'s arguments that are meant for `push_to_hub`, and return them."""
    names = ("repo_id", "commit_message", "create_pr", "private", "revision", "token")
    return {"repo_id": folder.resolve().name} | {name: kwargs.pop(name) for name in names if name in kwargs}


def _incomplete(name: Any, part: str) -> OSError:
    return OSError(f"{name} is incomplete: it has no {part}. Save or download the model again.")
