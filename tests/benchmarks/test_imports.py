"""The benchmarks measure what users can call, so that the package's insides may change without them."""

import re
from importlib import import_module
from pathlib import Path

import benchmarks
import hf_debias
from benchmarks.__main__ import TABLES

ROOT = Path(benchmarks.__file__).parent
# Also inside the strings that run in another process.
IMPORT = re.compile(r"^ *(?:from (hf_debias[\w.]*) import (\([^)]*\)|.*)|import (hf_debias\.[\w.]+))", re.MULTILINE)
EXCEPTIONS = {
    # No public function returns embeddings, or encodes without setting up.
    "tables/encoding_speed.py": {"encoders.choice.load_encoder", "encoders.settings.using_precision"},
    # None only reads a table.
    "tables/reading_speed.py": {"data.tables.read_table"},
    # The paper's ablation takes out steps that no option turns off.
    "tables/doublecca_sentences.py": {"zeroshot.augmentation", "zeroshot.heads"},
    # The tests run these simulations too, and a thousand whole audits would slow them down.
    "interval_coverage.py": {
        "scoring.bootstrap.difference_interval",
        "scoring.intervals.headline_intervals",
        "scoring.scores.GroupScores",
        "scoring.scores.score_groups",
    },
    # Hundreds of repairs on embeddings, without a pass through the encoder for each.
    "tables/judge.py": {
        *("data.prompts.Confounder", "encoders.choice.load_encoder", "fixes.fix.Problem", "fixes.offsets.Offsets"),
        *("groups.evidence.Evidence", "groups.inference.settled", "groups.membership.Groups"),
        "repairing.refitting.refit",
    },
    # It times an audit at the stated limit.
    "tables/many_classes.py": {"limits.MAX_CLASSES"},
    # No model makes random mistakes.
    "tables/slices.py": {"discovery.api"},
}


def private_names(code):
    names = set(re.findall(r"\bhf_debias\.(\w+)\(", code))
    for module, imported, whole in IMPORT.findall(code):
        parts = [part.split()[0] for part in imported.partition("#")[0].strip("()").split(",") if part.strip()]
        names |= {name.removeprefix("hf_debias.") for name in ([whole] if whole else [f"{module}.{p}" for p in parts])}
    return names - set(hf_debias.__all__)


def test_private_names_are_found():
    code = "import hf_debias.a\nfrom hf_debias import fit, b\nfrom hf_debias.c import (\n  d,\n)\nhf_debias.e(1)"
    assert private_names(code) == {"a", "b", "c.d", "e"}


def test_only_public_names_are_used():
    found = {path.relative_to(ROOT).as_posix(): private_names(path.read_text()) for path in ROOT.rglob("*.py")}
    assert {file: names for file, names in found.items() if names} == EXCEPTIONS


def test_every_table_loads():
    assert all(callable(import_module(f"benchmarks.tables.{path.stem}").rows) for path in TABLES.values())


def test_the_docs_give_a_command_for_each_table_and_for_no_other():
    pages = "\n".join(page.read_text(encoding="utf-8") for page in ROOT.parent.glob("docs/**/*.md"))
    named = {name for names in re.findall(r"python -m benchmarks((?: [a-z][a-z-]*)+)", pages) for name in names.split()}
    assert named == set(TABLES)
