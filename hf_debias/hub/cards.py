"""Model cards, from the templates in `model_cards/`."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from huggingface_hub import EvalResult, ModelCard, ModelCardData
from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape

from hf_debias.data.outputs import write_whole
from hf_debias.data.paths import packaged_folder
from hf_debias.errors import first_line, warn
from hf_debias.hub.card_edits import EVALUATION_DATASET, edits, refreshed, section
from hf_debias.hub.evaluations import current_evaluation
from hf_debias.hub.quotations import card_without, withhold_quotes
from hf_debias.models.portable import CARD, CHART
from hf_debias.scoring.before_after import BeforeAfter
from hf_debias.scoring.before_after_text import as_markdown
from hf_debias.terminal import one_line

_TASKS = {"prift": "text-classification", "prift_image": "image-classification", "doublecca": "image-classification"}
_HUB_ID = re.compile(r"[\w.-]+(/[\w.-]+)?")
# What Markdown, HTML or the Hub's maths would act on. A colon or dot can make a link.
_ACTIVE = re.compile(r"[&<>\\`*_\[\]|~$@]|:(?=//)|(?<=www)\.")
_SHOWN_GROUPS = 24


def write_card(model: Any, folder: Path, repo_id: str | None = None) -> None:
    """Write or refresh the card in a folder, with its chart if the model has an evaluation."""
    quotes = list(map(_as_text, withhold_quotes(model)))
    evaluation = current_evaluation(model)
    card = generate_card(model.config, evaluation, repo_id)
    if (folder / CARD).is_file():
        existing = parse_card((folder / CARD).read_bytes())
        if existing is None:
            if quotes:
                write_whole(folder / CARD, card_without((folder / CARD).read_text("utf-8", errors="replace"), quotes))
            return
        carried = model.card_files.get(CARD)
        if carried and not edits(existing, card):  # the card that came with the model may have edits to keep
            existing = parse_card(carried) or existing
        card = refreshed(existing, card)
    write_whole(folder / CARD, card_without(card.content, quotes))
    if evaluation:
        chart = _templates().get_template("chart.svg").render(evaluation=evaluation, shown=_shown_groups(evaluation))
        write_whole(folder / CHART, chart)
    elif CHART not in card.text:
        (folder / CHART).unlink(missing_ok=True)


def parse_card(content: bytes) -> ModelCard | None:
    """A card from its file's bytes, or None with a warning if it cannot be understood."""
    try:
        text = content.decode("utf-8-sig").replace("\r\n", "\n")
        return ModelCard(text if text.lstrip().startswith("---") else f"---\n{{}}\n---\n{text}")
    except (ValueError, yaml.YAMLError) as error:
        warn(f"The model card cannot be read ({first_line(error)}), so it was left as it is. Mend it.")
        return None


def generate_card(config: Any, evaluation: dict[str, Any], repo_id: str | None = None) -> ModelCard:
    """A new card. Without a `repo_id`, its usage snippet loads the folder that it is run in."""
    if repair := config.fit_settings.get("repair"):
        kind, task, base = "repaired", repair["task"], repair["base"]
    else:
        kind, task = config.model_type, _TASKS[config.model_type]
        base = getattr(config, "encoder_name", None) or getattr(config, "backbone_name", None)
    on_hub = (base or "").removeprefix("hf-hub:")
    own = list(evaluation.values())[-1] if evaluation else {}
    results = [
        EvalResult(task, "unspecified", EVALUATION_DATASET, metric, round(own[metric], 4))
        for metric in ("accuracy", "worst_group_accuracy")
        if own.get(metric) is not None
    ]
    data = ModelCardData(
        base_model=on_hub if _HUB_ID.fullmatch(on_hub) else None,
        library_name="transformers",
        pipeline_tag=task,
        tags=["hf_debias", kind, "group-robustness"],
        model_name=(repo_id or config.model_type).rpartition("/")[2] if results else None,
        eval_results=results or None,
    )
    template = _templates().get_template("prift.md" if kind == "prift_image" else f"{kind}.md")
    text = template.render(
        config=config,
        settings=config.fit_settings,
        base=base,
        task=task,
        own_code=not (repair and repair["stock"]),
        repo_id=repo_id,
        evaluation=evaluation,
        shown=_shown_groups(evaluation),
        chart=CHART,
    )
    return ModelCard(f"---\n{data.to_yaml()}\n---\n\n{text.strip()}\n")


def _shown_groups(evaluation: dict[str, Any]) -> list[int]:
    """The groups that have rows. Of many, those on which the model does worst."""
    groups = list(evaluation.values())[-1]["groups"] if evaluation else []
    filled = [index for index, group in enumerate(groups) if group["count"]]
    return sorted(sorted(filled, key=lambda index: groups[index]["accuracy"])[:_SHOWN_GROUPS])


def _as_text(value: Any, width: int = 500) -> str:
    """A user's words, written so that they show as they are."""
    named = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
    return _ACTIVE.sub(lambda match: named.get(match[0], f"\\{match[0]}"), one_line(str(value), width))


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(packaged_folder("model_cards/templates")),
        autoescape=select_autoescape(["svg"]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "text": _as_text,
        "sentences": lambda text: _as_text(text, 10_000),
        "before_after": lambda facts, data: as_markdown(BeforeAfter.from_dict(facts), _as_text, data),
        "one_line": one_line,
        "percent": lambda share: "undefined" if share is None else f"{100 * share:.1f}",
        "section": lambda text, name: section(name, text) + "\n",
    }
    return environment
