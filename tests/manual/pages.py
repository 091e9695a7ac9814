"""The manual's pages, taken apart."""

import re
from collections import Counter
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")), ROOT / "CONTRIBUTING.md"]


def name(page):
    """A page's path, without `docs/`."""
    return page.relative_to(ROOT).as_posix().removeprefix("docs/")


@cache
def _tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def _inline(page):
    return [child for token in _tokens(page) if token.type == "inline" for child in token.children]


def blocks(page):
    """The line, the language and the text of each code block."""
    return [(t.map[0] + 1, t.info.strip(), t.content) for t in _tokens(page) if t.type in ("fence", "code_block")]


def spans(page):
    """The code within sentences and tables."""
    return [token.content for token in _inline(page) if token.type == "code_inline"]


def links(page):
    """The targets of links and pictures."""
    return [t.attrs.get("href") or t.attrs["src"] for t in _inline(page) if t.type in ("link_open", "image")]


def anchors(page):
    """The names that GitHub gives the headings."""
    tokens = _tokens(page)
    headings = [tokens[index + 1].children for index, token in enumerate(tokens) if token.type == "heading_open"]
    titles = ["".join(part.content for part in heading).lower() for heading in headings]
    counts = Counter(re.sub(r"[^\w\- ]", "", title).replace(" ", "-") for title in titles)
    return {f"{slug}-{index}" if index else slug for slug, count in counts.items() for index in range(count)}
