"""`hf-debias push` and `hf-debias export`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from hf_debias.cli.options import Encoding
from hf_debias.errors import InputError
from hf_debias.terminal import console


def push(
    model: Annotated[str | None, Argument(metavar="[MODEL]", help="A folder from fit, repair or zero-shot.")] = None,
    repo: Annotated[str | None, Argument(metavar="[REPO]", help="Where on the Hub: owner/name.")] = None,
    metrics: Annotated[
        str | None, Option(metavar="OWNER", help="Publish the metrics as Spaces of this user or organisation.")
    ] = None,
    eval_data: Annotated[
        str | None, Option("--eval", metavar="DATA", help="Audit the model on this, and put the result on its card.")
    ] = None,
    group_column: Annotated[list[str] | None, Option(metavar="NAME", help="The groups' column in --eval.")] = None,
    label_column: Annotated[str, Option(metavar="NAME", help="The labels' column in --eval.")] = "label",
    encoding: Encoding = None,
    private: Annotated[bool, Option("--private", help="Upload to private repositories only.")] = False,
    revision: Annotated[str | None, Option(metavar="BRANCH", help="The branch to commit to; made if new.")] = None,
    token: Annotated[str | None, Option(metavar="TEXT", help="By default HF_TOKEN, or that of hf auth login.")] = None,
) -> None:
    """Share a model, or the metrics, on the Hub."""
    if (model is None) != (repo is None) or not (model or metrics):
        raise InputError("Say what to push: MODEL and REPO, as in `hf-debias push model me/name`, or --metrics OWNER.")
    if bool(eval_data) != bool(group_column) or (eval_data and not model):
        raise InputError("--eval and --group-column go together, with a MODEL. Give all three, or neither option.")

    from hf_debias.auditing.spaces import push_spaces, space_ids
    from hf_debias.hub.uploads import check_upload

    for repo_id in [*filter(None, [repo]), *(space_ids(metrics) if metrics else ())]:
        check_upload(repo_id, token)
    options: dict[str, Any] = {"private": private or None, "revision": revision, "token": token}
    if model and repo:
        from hf_debias.auditing.api import audit
        from hf_debias.auditing.model_runs import LoadedModel
        from hf_debias.repairing.saving import load_shareable

        loaded = load_shareable(model)
        columns: dict[str, Any] = {"group_column": group_column, "label_column": label_column, "encoding": encoding}
        report = audit(eval_data, model=LoadedModel(model, loaded), **columns) if eval_data else None
        commit = loaded.push_to_hub(repo, evaluation=report, **options)
        console().print(f"Pushed the model to {commit.repo_url}", soft_wrap=True)
    for commit in push_spaces(metrics, **options) if metrics else ():
        console().print(f"Pushed a metric to {commit.repo_url}", soft_wrap=True)


def export(
    model: Annotated[str, Argument(metavar="MODEL", help="The folder or Hub id of a model from fit.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the encoder.")],
) -> None:
    """Save the debiased text encoder for sentence-transformers."""
    from hf_debias.hub.sentence_export import export_sentence_transformer

    export_sentence_transformer(model, out)
    console().print(f"Saved the encoder to {out}", soft_wrap=True)
