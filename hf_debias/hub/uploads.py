"""Uploading a folder to the Hub, at once or in the background, with errors that a user can act on."""

import glob
import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, OfflineModeIsEnabled
from huggingface_hub.utils import httpx, validate_repo_id

from hf_debias.errors import InputError, first_line, listing, warn
from hf_debias.hub.model_files import file_names, other_weights, superseded
from hf_debias.terminal import one_line

Token = str | bool | None

_LOG_IN = "Run `hf auth login`, set HF_TOKEN, or pass a token"
_ADVICE = {
    401: f"The token is not valid. {_LOG_IN}.",
    403: "The token may not write there. Use one with write access, and check the owner's name.",
    404: "Check the owner's name and the revision.",
    429: "It gets too many requests. Wait a few minutes, and push again.",
}
_XET_REFUSAL = re.compile(r"client error \((4\d\d) ([^)]*)\)")  # the Xet client's errors hold only text


def check_upload(repo_id: str, token: Token) -> None:
    """Refuse what cannot work, before anything is saved or sent."""
    try:
        validate_repo_id(repo_id)
    except HFValidationError as error:
        raise InputError(f"{repo_id!r} is not a repository's name. Write it as owner/name.") from error
    if token is False or not ((isinstance(token, str) and token) or get_token()):
        raise InputError(f"Uploading to {repo_id} needs a Hugging Face token with write access. {_LOG_IN}.")


@contextmanager
def uploading(repo_id: str) -> Iterator[None]:
    """Explain a refusal as an `InputError`, and a failure of the network or the Hub as a `ConnectionError`."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        # The client wraps the failure of a large file in a RuntimeError, and that of a card in a ValueError.
        cause = error.__cause__ if type(error) in (RuntimeError, ValueError) and error.__cause__ else error
        if refusal := _refusal(cause):
            status, reason = refusal
            reason = str(error) if type(error) is ValueError else reason
            advice = _ADVICE.get(status, "Mend that and push again.")
            raise InputError(
                f"The Hub refused {repo_id} ({status}: {one_line(reason, 500)}). {advice} No local file was lost."
            ) from error
        if isinstance(cause, json.JSONDecodeError):  # the client reads one reply before it looks at the status
            page = one_line(re.sub(r"(?s)<(style|script).*?</\1>|<[^>]*>", " ", cause.doc), 200)
            reason, advice = f"the Hub answered with a page: {page}", "Wait a few minutes, and push again."
        elif isinstance(cause, httpx.HTTPError | ConnectionError | OfflineModeIsEnabled):
            reason, advice = first_line(cause), "Check your connection and push again."
        else:
            raise
        raise ConnectionError(f"Uploading to {repo_id} failed ({reason}). {advice} No local file was lost.") from error


def _refusal(error: BaseException) -> tuple[int, str] | None:
    """The status and the reason, if the Hub found fault with the request."""
    if isinstance(error, HfHubHTTPError):
        status = error.response.status_code
        reason = error.server_message or error.response.reason_phrase
        return (status, reason) if status < HTTPStatus.INTERNAL_SERVER_ERROR else None
    found = _XET_REFUSAL.search(str(error))
    return (int(found[1]), found[2]) if found else None


def open_repo(repo_id: str, *, token: Token, private: bool | None, revision: str | None, **kind: Any) -> str:
    """Create the repository and its branch if they are new, and return its full name.

    With `private`, this returns only once the Hub has said that the repository is private.
    """
    api = HfApi(token=token)
    repo_type = kind.get("repo_type")
    repo_id = api.create_repo(repo_id, private=private, exist_ok=True, **kind).repo_id
    # The Hub ignores `private` for a repository that exists. Only now is a bare name's owner known.
    if private and api.repo_info(repo_id, repo_type=repo_type).private is not True:
        raise InputError(f"{repo_id} exists and is public. Make it private on the Hub, or choose a new name.")
    if revision and revision != "main" and not revision.startswith("refs/"):
        api.create_branch(repo_id, branch=revision, repo_type=repo_type, exist_ok=True)
    return repo_id


def upload(folder: Path, repo_id: str, *, token: Token, **commit: Any) -> Any:
    """Upload a folder in one commit."""
    return HfApi(token=token).upload_folder(repo_id=repo_id, folder_path=folder, **commit)


def upload_model(folder: Path, repo_id: str, *, whole: bool, token: Token, revision: str | None, **commit: Any) -> Any:
    """Upload a model's folder, and in the same commit remove what a library could load in its place.

    A model that is `whole` brings all the files of its preprocessor.
    """
    old, new = HfApi(token=token).list_repo_files(repo_id, revision=revision), file_names(folder)
    copies = other_weights(old, new)
    stale = [glob.escape(name) for name in (*superseded(old, new, with_preprocessor=whole), *copies)]
    done = upload(folder, repo_id, token=token, revision=revision, delete_patterns=stale or None, **commit)
    if copies:
        warn(
            f"The commit removes {listing(copies, 5)} from {repo_id}, as they belong to the earlier weights. They stay "
            "in its history. Export the new model to any format that you need."
        )
    return done


class BackgroundUploads:
    """Sends snapshots of folders one after another, from a thread. The snapshots are kept under `home`."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self._thread = ThreadPoolExecutor(max_workers=1)
        self._jobs: dict[Future[None], str] = {}

    def start(self, folder: Path, send: Callable[[Path], None], *, supersede: bool) -> None:
        """Have `send` called on a snapshot of the folder. With `supersede`, those that still wait are dropped."""
        self._settle(cancel=supersede)
        self.home.mkdir(parents=True, exist_ok=True)
        snapshot = Path(tempfile.mkdtemp(dir=self.home))
        shutil.copytree(folder, snapshot, copy_function=_link_or_copy, dirs_exist_ok=True)
        job = self._thread.submit(send, snapshot)
        job.add_done_callback(lambda _: shutil.rmtree(snapshot, ignore_errors=True))
        self._jobs[job] = folder.name

    def finish(self) -> None:
        """Wait for the uploads, and remove the snapshots, those of a killed run too."""
        self._thread.shutdown()
        self._settle(cancel=False)
        shutil.rmtree(self.home, ignore_errors=True)

    def _settle(self, *, cancel: bool) -> None:
        """Warn of failures from the caller's thread, where its warning filters hold."""
        for job in [job for job in self._jobs if (cancel and job.cancel()) or job.done()]:
            name = self._jobs.pop(job)
            if not job.cancelled() and (error := job.exception()):
                warn(f"Training goes on without uploading {name}. {first_line(error)}")


def _link_or_copy(source: str, target: str) -> None:
    """A link takes no time or room, and outlives the checkpoint's rotation."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
