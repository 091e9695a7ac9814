"""What a Trainer adds to a model's folder, card and upload."""

from collections.abc import Iterable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from transformers import PreTrainedConfig, Trainer

from hf_debias.auditing.api import quiet_audit
from hf_debias.errors import InputError
from hf_debias.hub.cards import write_card
from hf_debias.hub.evaluations import record_evaluation
from hf_debias.hub.privacy import trainer_repo
from hf_debias.hub.quotations import withhold_quotes
from hf_debias.hub.saving import staged_model
from hf_debias.hub.sharing import address_card, extend_metadata, keep_hub_edits, settle_lineage
from hf_debias.hub.uploads import BackgroundUploads, check_upload, open_repo, upload, upload_model, uploading
from hf_debias.internals import TrainerInternals
from hf_debias.models.portable import PortableModel

# Trainer's names for a card's metadata, and the Hub's.
_METADATA = {"language": "language", "license": "license", "dataset_tags": "datasets"}
_ARGUMENTS = "training_args.bin"
_TRAINING_STATE = ("*.pt", "*.pth", "trainer_state.json", "group_weights.json")
_SNAPSHOTS = "_uploads"
_NOT_THE_MODEL = ["_*", "checkpoint-*"]  # as in Trainer


class SharingTrainer(TrainerInternals, Trainer):
    """A `Trainer` that saves whole models, keeps our cards, explains failed uploads and withholds its arguments."""

    hub_model_id: str | None
    push_in_progress = None  # Trainer's own record of uploads, which it makes in init_hf_repo
    _uploads: BackgroundUploads | None = None

    def train(self, *args: Any, **kwargs: Any) -> Any:
        """Train, and wait for the checkpoints that are still on their way to the Hub."""
        output = super().train(*args, **kwargs)  # after a failure they go on, and a later push waits for them
        self._finish_uploads()
        return output

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        """Save as `Trainer` does, but whole or not at all."""
        folder = Path(output_dir or self.args.output_dir)
        if isinstance(getattr(self.model, "config", None), PreTrainedConfig):
            withhold_quotes(self.model)
        with staged_model(self.model, folder) if self.args.should_save else nullcontext(folder) as draft:
            self._save_without_pushing(draft)
        if self.args.push_to_hub and not _internal_call:
            self.push_to_hub(commit_message="Model save")

    def init_hf_repo(self, token: str | None = None, private: bool | None = None, revision: str | None = None) -> None:
        """Create the repository and its branch if they are new. One that should be private and is not is refused."""
        args, repo_id = self.args, trainer_repo(self)
        token, private = token or args.hub_token, args.hub_private_repo if private is None else private
        if not self.is_world_process_zero():
            return
        check_upload(repo_id, token)
        with uploading(repo_id):
            self.hub_model_id = open_repo(repo_id, token=token, private=private, revision=revision or args.hub_revision)

    def push_to_hub(
        self,
        commit_message: str | None = "End of training",
        blocking: bool = True,
        token: str | None = None,
        revision: str | None = None,
        private: bool | None = None,
        **kwargs: Any,
    ) -> Any:
        """Save the model to `output_dir` and upload it, as `Trainer` does. A new `revision` is created."""
        token, revision = token or self.args.hub_token, revision or self.args.hub_revision
        self._finish_uploads()  # or a late checkpoint would replace this model
        self.callback_handler.on_push_begin(self.args, self.state, self.control)
        self.init_hf_repo(token, private, revision)
        self.save_model(_internal_call=True)
        if not self.is_world_process_zero():
            return None
        folder, repo_id = Path(self.args.output_dir), str(self.hub_model_id)
        (folder / _ARGUMENTS).unlink(missing_ok=True)
        tags = [kwargs["tags"]] if isinstance(kwargs.get("tags"), str) else kwargs.get("tags") or []
        tags = list(dict.fromkeys([*tags, *(getattr(self.model, "model_tags", None) or ())]))
        card = {"model_name": repo_id.rpartition("/")[2]} | kwargs | {"tags": tags or None}
        where: dict[str, Any] = {"token": token, "revision": revision}
        commit: dict[str, Any] = {
            "commit_message": commit_message,
            "run_as_future": not blocking,
            "ignore_patterns": _NOT_THE_MODEL,
        }
        with uploading(repo_id):
            self.create_model_card(destination=where, **card)
            settle_lineage(folder, repo_id)
            return upload_model(folder, repo_id, whole=isinstance(self.model, PortableModel), **where, **commit)

    def create_model_card(self, *, destination: dict[str, Any] | None = None, **kwargs: Any) -> None:
        """Refresh our models' own card in `output_dir`. Any other model gets `Trainer`'s."""
        if not self.is_world_process_zero():
            return
        if not isinstance(self.model, PortableModel):
            super().create_model_card(**kwargs)
            return
        folder = Path(self.args.output_dir)
        if destination is not None and self.hub_model_id:
            fresh = address_card(self.model, folder, self.hub_model_id)
            keep_hub_edits(folder, fresh, self.hub_model_id, **destination)
        else:
            write_card(self.model, folder)
        extend_metadata(folder, kwargs.get("tags"), {ours: kwargs[k] for k, ours in _METADATA.items() if kwargs.get(k)})

    def _upload_checkpoint(self, folder: Path) -> None:
        """Start the upload. `Trainer`'s own way leaves out our code, and sends a pickle that holds the token."""
        args, repo_id = self.args, self.hub_model_id
        if not self.is_world_process_zero() or args.hub_strategy == "end" or not repo_id:
            return
        self.callback_handler.on_push_begin(args, self.state, self.control)
        where = {"token": args.hub_token, "revision": args.hub_revision}
        commit: dict[str, Any] = {"commit_message": f"Training in progress, step {self.state.global_step}", **where}
        fresh = address_card(self.model, folder, repo_id) if isinstance(self.model, PortableModel) else None

        def send(snapshot: Path) -> None:  # which must not look at the model, since that goes on changing
            with uploading(repo_id):
                open_repo(repo_id, private=args.hub_private_repo, **where)
                if fresh is not None:
                    keep_hub_edits(snapshot, fresh, repo_id, **where)
                settle_lineage(snapshot, repo_id)
                ignored = [_ARGUMENTS, *_TRAINING_STATE]
                upload_model(snapshot, repo_id, whole=fresh is not None, ignore_patterns=ignored, **commit)
                if args.hub_strategy in ("checkpoint", "all_checkpoints"):
                    place = "last-checkpoint" if args.hub_strategy == "checkpoint" else folder.name
                    upload(snapshot, repo_id, path_in_repo=place, ignore_patterns=[_ARGUMENTS], **commit)

        self._uploads = self._uploads or BackgroundUploads(Path(args.output_dir, _SNAPSHOTS))
        self._uploads.start(folder, send, supersede=not args.hub_always_push and args.hub_strategy != "all_checkpoints")

    def _finish_uploads(self) -> None:
        uploads, self._uploads = self._uploads, None
        if uploads is not None:
            uploads.finish()

    def _note_training(self, objective: str) -> None:
        if isinstance(self.model, PortableModel):
            self.model.config.fit_settings["trainer"] = {"objective": objective}

    def _note_evaluation(self, predicted: Iterable[int], labels: Iterable[int], groups: list[str]) -> None:
        if isinstance(self.model, PortableModel):
            names = self.model.config.id2label
            predictions, references = ([names[index] for index in column] for column in (predicted, labels))
            with suppress(InputError):  # a small evaluation set may be beyond an audit, which must not end training
                record_evaluation(self.model, {"this model": quiet_audit(predictions, references, groups)})
