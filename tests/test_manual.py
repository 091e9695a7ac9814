"""The README and docs/ are true: their code runs, and their links, flags and names exist.

A page's blocks run in order, in one scratch folder and one namespace. tests/manual/props.py supplies the files,
variables and Hub models that they take for granted, and tests/manual/shell.py has a rule for each kind of command.
"""

import ast
import json
import re
import shlex
import socket
import tomllib
import traceback
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
import yaml

import hf_debias
from hf_debias.data.prompts import read_prompts
from tests.manual import pages, props
from tests.manual.pages import PAGES, ROOT
from tests.manual.shell import COMMANDS, Shell

every_page = pytest.mark.parametrize("page", PAGES, ids=pages.name)
# The random models earn every doubt that the package can have.
pytestmark = pytest.mark.filterwarnings("ignore::hf_debias.DebiasWarning")


@pytest.fixture(scope="session")
def hub_files(tmp_path_factory):
    return props.hub_files(tmp_path_factory.mktemp("stand-ins"))


@pytest.fixture
def reader(hub, hub_files, empty_cache, tmp_path, monkeypatch):
    """An empty folder, from which only the loopback Hub can be reached."""
    for name, files in hub_files.items():
        hub.repos[f"models/{name}"] = {"private": False, "branches": {"main": files.copy()}}
    (tmp_path / "reader").mkdir()
    monkeypatch.chdir(tmp_path / "reader")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user-cache"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "user-config"))
    monkeypatch.setattr("hf_debias.comparing.trials.PAPER_SEEDS", (5,))  # the commands' default, for speed
    look_up = socket.getaddrinfo

    def only_the_hub(host, port, *args, **kwargs):
        assert (host, port) == hub.server_address, f"the page reaches for {host}"
        return look_up(host, port, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", only_the_hub)


@pytest.fixture
def failures_of(reader, run_cli, monkeypatch, pytestconfig):
    """Run a page's blocks, and list those that fail."""

    def run(page):
        in_order = page == PAGES[0] or page.parent.name == "tutorials"
        shell, variables = Shell(run_cli, monkeypatch, pytestconfig, look_up=not in_order), props.Variables()
        runners = {
            "sh": shell.run_block,
            "python": lambda code: run_python(code, variables),
            "toml": run_toml,
            "json": json.loads,
            "yaml": lambda code: parse_workflow(yaml.safe_load(code)),
            "text": str,  # what a command prints
        }
        failures = []
        for line, language, code in pages.blocks(page):
            try:
                assert language in runners, f"mark the block as one of {list(runners)}"
                runners[language](code)
            except (Exception, SystemExit):
                failures.append(f"{page.name}, line {line}:\n{code}\n{traceback.format_exc(limit=-2)}")
        return failures

    return run


def run_python(code, variables):
    tree = ast.parse(code)
    for statement in tree.body:
        is_saving = re.search(r"\.save_\w+\(", ast.unparse(statement))
        for node in () if is_saving else ast.walk(statement):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                props.provide(node.value)
        exec(compile(ast.Module([statement], []), "<block>", "exec"), variables)


def run_toml(code):
    """Each is a prompts file. One that starts with its name, as in `# birds.toml`, is saved under it."""
    read_prompts(tomllib.loads(code))
    if name := re.match(r"# ([\w-]+\.toml)", code):
        Path(name[1]).write_text(code, encoding="utf-8")


def parse_workflow(workflow):
    """Each is for GitHub Actions. Its commands of ours must parse."""
    for step in (step for job in workflow["jobs"].values() for step in job["steps"]):
        if (words := shlex.split(step.get("run", "")))[:1] == ["hf-debias"]:
            COMMANDS[words[1]].make_context(words[1], words[2:])


def broken_links(page):
    for link in pages.links(page):
        parts = urlsplit(link)
        target = page.parent / unquote(parts.path) if parts.path else page
        if not parts.scheme and not (
            target.exists() and (not parts.fragment or parts.fragment in pages.anchors(target))
        ):
            yield link


def unknown_names(page):
    """The flags, scripts and Python names in a page's sentences that do not exist."""
    flags = {name: {f for p in c.params for f in (*p.opts, *p.secondary_opts)} for name, c in COMMANDS.items()}
    scripts = [*ROOT.glob("benchmarks/*.py"), *ROOT.glob("examples/*.py")]
    elsewhere = " ".join([*(file.read_text() for file in scripts), *(code for _, _, code in pages.blocks(page))])
    any_flag = set().union(*flags.values(), flags_in(elsewhere))
    for span in pages.spans(page):
        command = span.removeprefix("hf-debias ").partition(" ")[0]
        if span.startswith("hf-debias ") and command.islower() and command not in {*flags, "--help", "--version"}:
            yield command
        yield from flags_in(span) - flags.get(command, any_flag) - {"--help", "--version"}
        yield from (name for name in re.findall(r"\bhf_debias\.(\w+)", span) if not hasattr(hf_debias, name))
        modules = [f"benchmarks/{name}.py" for name in re.findall(r"\bbenchmarks\.([a-z_]+)\b(?<!\.md)", span)]
        paths = re.findall(r"(?<![\w/])(?:benchmarks|examples|tests|metrics|model_cards)/[a-z_\d/.-]*", span)
        yield from (path for path in modules + paths if not (ROOT / path).exists())


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][\w-]*", text))


@pytest.mark.parametrize("page", [page for page in PAGES if pages.blocks(page)], ids=pages.name)
def test_code_runs(page, failures_of):
    if failures := failures_of(page):
        pytest.fail("\n".join(failures), pytrace=False)


@every_page
def test_links_resolve(page):
    assert list(broken_links(page)) == []


@every_page
def test_flags_and_names_exist(page):
    assert list(unknown_names(page)) == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) <= {ROOT / link.partition("#")[0] for link in pages.links(PAGES[0])}


def test_the_reference_lists_every_command_and_public_name():
    assert set(COMMANDS) <= set(pages.spans(ROOT / "docs/reference/commands.md"))
    spans = pages.spans(ROOT / "docs/reference/python.md")
    assert set(hf_debias.__all__) <= set(spans)


def test_the_notebook_runs_and_shows_pages(reader):
    cells = json.loads((ROOT / "examples/toxicity.ipynb").read_text(encoding="utf-8"))["cells"]
    variables, values = {}, []
    for cell in (each for each in cells if each["cell_type"] == "code"):
        *statements, last = ast.parse("".join(cell["source"])).body
        exec(compile(ast.Module(statements, []), "<cell>", "exec"), variables)
        values.append((eval if isinstance(last, ast.Expr) else exec)(ast.unparse(last), variables))
    before, after = (each for each in values if hasattr(each, "_repr_html_"))
    assert "sexuality" in before.failed
    assert "gay" in before._repr_html_()
    assert "sexuality" not in after.failed
    assert values[-1] is False  # the gate catches the old model


def test_the_versions_agree():
    assert tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"] == hf_debias.__version__
    assert f"\n## {hf_debias.__version__}\n" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")


def test_the_checks_catch_a_wrong_page(failures_of, tmp_path):
    wrong = [
        ("sh", "hf-debias audit predictions.csv --group-column tone"),
        ("sh", "hf-debias audit predictions.csv --group-column style | head"),
        ("sh", "python examples/train_text_model.py demo --no-such-flag"),
        ("sh", "python -m benchmarks.absent"),
        ("sh", "torchrun --nproc-per-node 2 -m hf_debias absent"),
        ("sh", 'pip install ".[absent]"'),
        ("sh", "make"),
        ("python", "hf_debias.audit(predictions=p, references=y, groups=absent)"),
        ("toml", "[confounders.style]\nalone = 1"),
        ("", "unmarked"),
    ]
    page = tmp_path / "wrong.md"
    page.write_text(
        "# A `title`, here\n[a](#a-title-here) [b](#absent) [c](absent.md)\n"
        "`--seed` `--absent` `export --seed 1` `hf-debias absent` `hf_debias.absent` `benchmarks.absent`\n"
        + "".join(f"```{language}\n{code}\n```\n" for language, code in wrong)
    )
    assert len(failures_of(page)) == len(wrong)
    assert list(broken_links(page)) == ["#absent", "absent.md"]
    assert list(unknown_names(page)) == ["--absent", "--seed", "absent", "absent", "benchmarks/absent.py"]
