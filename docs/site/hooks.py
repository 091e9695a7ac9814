"""MkDocs hooks, which let the pages be written for GitHub.

The README becomes the home page, the other files that pages link to outside docs/ become pages too, and the reference
is filled in from the commands' help and the docstrings.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page
from typer.main import get_command

import hf_debias
from hf_debias.cli import app

ROOT = Path(__file__).parents[2]
_LOCAL_LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+")
_LANGUAGES = {".py": "python", ".sh": "sh"}


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add what is linked to outside docs/, starting from the README."""
    waiting = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    for path in waiting:
        if _address(path) not in files.src_uris:
            text = path.read_text(encoding="utf-8")
            if _address(path) == f"repository/{path.relative_to(ROOT).as_posix()}.md":
                text = f"# {path.name}\n\n````{_LANGUAGES.get(path.suffix, 'text')}\n{text}````\n"
            files.append(File.generated(config, _address(path), content=text, inclusion=InclusionLevel.NOT_IN_NAV))
        if path.suffix == ".md":
            linked = {(path.parent / link).resolve() for link in _LOCAL_LINK.findall(path.read_text(encoding="utf-8"))}
            waiting += [
                each for each in sorted(linked) if each.is_file() and each not in waiting and not _in_docs(each)
            ]
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """Point the links at the site's pages, and fill in the reference."""
    here = page.file.src_uri
    source = ROOT / (here.removeprefix("repository/") if page.file.generated_by else f"docs/{here}")

    def relink(link: re.Match[str]) -> str:
        return posixpath.relpath(_address((source.parent / link[0]).resolve()), posixpath.dirname(here) or ".")

    markdown = _LOCAL_LINK.sub(relink, markdown)
    markdown = re.sub("<!-- every command -->", lambda _: _commands(), markdown)
    return re.sub("<!-- every public name -->", lambda _: _public_names(), markdown)


def _in_docs(path: Path) -> bool:
    return path.is_relative_to(ROOT / "docs")


def _address(path: Path) -> str:
    """Where a file of the repository stands in the site. A notebook is there to be downloaded."""
    name = path.relative_to(ROOT).as_posix()
    if _in_docs(path):
        return name.removeprefix("docs/")
    return "index.md" if name == "README.md" else f"repository/{name}{'.md' * (path.suffix not in ('.md', '.ipynb'))}"


def _commands() -> str:
    sections = []
    for name, command in get_command(app).commands.items():
        context = command.context_class(command, info_name=f"hf-debias {name}", terminal_width=88)
        sections.append(f"## {name}\n\n```text\n{command.get_help(context)}\n```")
    return "\n\n".join(sections)


def _public_names() -> str:
    functions_first = sorted(hf_debias.__all__, key=lambda name: name[0].isupper())
    return "\n\n".join(f"::: hf_debias.{name}" for name in functions_first)
