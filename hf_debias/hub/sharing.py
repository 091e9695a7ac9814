"""Putting models and metrics on the Hub. Our models call this module when they are saved or pushed."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, ModelCard
from huggingface_hub.errors import RemoteEntryNotFoundError
from transformers.utils import ADAPTER_CONFIG_NAME

from hf_debias.data.outputs import write_whole
from hf_debias.encoders.loading import quiet_weights
from hf_debias.errors import InputError, warn
from hf_debias.hub.card_edits import add_tags, correct_lineage, edits, refreshed
from hf_debias.hub.cards import generate_card, parse_card, write_card
from hf_debias.hub.evaluations import current_evaluation, record_evaluation
from hf_debias.hub.quotations import withhold_quotes
from hf_debias.hub.saving import staged_model
from hf_debias.hub.uploads import Token, check_upload, open_repo, upload_model, uploading
from hf_debias.models.portable import CARD

__all__ = ["push_model", "record_evaluation", "staged_model", "write_card"]


def push_model(
    model: Any,
    repo_id: str,
    *,
    evaluation: Any = None,
    commit_message: str | None = None,
    commit_description: str | None = None,
    private: bool | None = None,
    token: Token = None,
    revision: str | None = None,
    create_pr: bool = False,
    max_shard_size: int | str = "50GB",
    tags: str | Sequence[str] | None = None,
) -> Any:
    """Upload a model in one commit."""
    check_upload(repo_id, token)
    if create_pr and revision not in (None, "main"):
        raise InputError(f"A pull request is always opened against main. Leave out create_pr or revision={revision!r}.")
    withhold_quotes(model)
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch)
        home = model.card_path
        with quiet_weights():
            model.save_pretrained(draft, evaluation=evaluation, max_shard_size=max_shard_size)
        model.card_path = home
        with uploading(repo_id):
            repo_id = open_repo(repo_id, token=token, private=private, revision=revision)
            keep_hub_edits(draft, address_card(model, draft, repo_id), repo_id, token=token, revision=revision)
            for extra in (tags, model.model_tags):
                extend_metadata(draft, extra, {})
            settle_lineage(draft, repo_id)
            return upload_model(
                draft,
                repo_id,
                whole=True,
                token=token,
                commit_message=commit_message or "Upload model",
                commit_description=commit_description,
                revision=revision,
                create_pr=create_pr,
            )


def address_card(model: Any, folder: Path, repo_id: str) -> ModelCard:
    """Make a folder's card the one for a repository, and return that card as it would be without edits."""
    write_card(model, folder, repo_id)
    return generate_card(model.config, current_evaluation(model), repo_id)


def keep_hub_edits(folder: Path, fresh: ModelCard, repo_id: str, *, token: Token, revision: str | None) -> None:
    """Bring the edits made on the Hub into a folder's card, unless that has others. `fresh` is the unedited card."""

    def edits_in(content: bytes) -> set[str]:
        card = parse_card(content)
        return edits(card, fresh) if card else {content.decode(errors="replace")}

    with tempfile.TemporaryDirectory() as scratch:
        try:
            path = HfApi(token=token).hf_hub_download(repo_id, CARD, revision=revision, cache_dir=scratch)
        except RemoteEntryNotFoundError:
            return
        remote = Path(path).read_bytes()
    local_edits, remote_edits = edits_in((folder / CARD).read_bytes()), edits_in(remote)
    if local_edits < remote_edits:
        card = parse_card(remote)
        write_whole(folder / CARD, refreshed(card, fresh).content if card else remote)
    elif remote_edits - local_edits:
        warn(f"The card of {repo_id} was edited here and on the Hub. The Hub's edits stay only in its history.")


def settle_lineage(folder: Path, repo_id: str) -> None:
    """Correct a folder's card for a repository that may have held the model's base or adapter."""
    if (folder / CARD).is_file() and (card := parse_card((folder / CARD).read_bytes())):
        before = card.content
        correct_lineage(card, repo_id, is_adapter=(folder / ADAPTER_CONFIG_NAME).exists())
        if card.content != before:
            write_whole(folder / CARD, card.content)


def extend_metadata(folder: Path, tags: str | Sequence[str] | None, metadata: dict[str, Any]) -> None:
    """Add tags and other metadata to a folder's card."""
    if (tags or metadata) and (card := parse_card((folder / CARD).read_bytes())):
        add_tags(card, [tags] if isinstance(tags, str) else tags or ())
        vars(card.data).update(metadata)
        write_whole(folder / CARD, card.content)
