"""Terminal output: results on standard output, progress on standard error."""

import io
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console, ConsoleOptions, RenderableType
from rich.segment import Segment
from rich.table import Table
from rich.text import Text
from tqdm.auto import tqdm

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]+")
_ESCAPES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_bars_hidden = ContextVar("bars_hidden", default=False)


class _TextConsole(Console):
    """Drops control codes from all that it shows, so that no name or cell of a user's can command the terminal."""

    def render(self, renderable: RenderableType, options: ConsoleOptions | None = None) -> Iterable[Segment]:
        for text, style, control in super().render(renderable, options):
            yield Segment(text if control else _ESCAPES.sub("", text), style, control)


def console(*, stderr: bool = False) -> Console:
    """A console that prints strings as they are, so that a user's `[text]` is never read as markup."""
    return _TextConsole(stderr=stderr, markup=False, highlight=False, emoji=False)


def show_result(result: RenderableType, *, is_returned: bool = False) -> bool:
    """Print a result, and say whether this is a notebook.

    A notebook gets the page instead, or nothing if the result `is_returned`, since it shows a cell's value itself.
    """
    screen = console()
    if not screen.is_jupyter:
        screen.print(result)
    elif not is_returned:
        from IPython.display import display

        display(result)
    return screen.is_jupyter


def as_plain_text(view: RenderableType) -> str:
    """A view in 80 columns without colours, for `print`."""
    buffer = io.StringIO()
    _TextConsole(file=buffer, width=80, color_system=None, force_jupyter=False, markup=False, emoji=False).print(view)
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())


def legend(meanings: Mapping[str, str]) -> RenderableType:
    """What the terms of a table mean, to stand below it."""
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(style="dim", overflow="fold")
    for term, meaning in meanings.items():
        grid.add_row(Text(f"{term}:"), Text(meaning))
    return grid


def one_line(text: str, width: int = 100) -> str:
    """A user's text on one line, cut to `width` and free of terminal control codes."""
    line = " ".join(_CONTROL_CHARACTERS.sub(" ", text).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def progress_bar(description: str, total: int, *, unit: str, show: bool = True) -> tqdm:
    """A bar on standard error. In a log file it updates rarely."""
    interval = 0.1 if sys.stderr.isatty() or "ipykernel" in sys.modules else 30
    hidden = not show or _bars_hidden.get()
    return tqdm(desc=description, total=total, unit=unit, disable=hidden, mininterval=interval, maxinterval=60)


@contextmanager
def no_progress_bars() -> Iterator[None]:
    """Hide our bars and those of downloads."""
    from huggingface_hub.utils import disable_progress_bars

    token = _bars_hidden.set(True)
    try:
        with disable_progress_bars():
            yield
    finally:
        _bars_hidden.reset(token)
