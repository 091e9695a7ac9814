"""The `hf-debias` command. Each subcommand parses, calls and prints.

Subcommands import their workflow when they run, which keeps `--help` quick.
"""

import io
import os
import sys
import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from tqdm import tqdm

from hf_debias.cli.audit import audit
from hf_debias.cli.cache import cache
from hf_debias.cli.compare import compare
from hf_debias.cli.demo import demo
from hf_debias.cli.discover import discover
from hf_debias.cli.fit import fit
from hf_debias.cli.help_layout import SectionedCommand
from hf_debias.cli.predict import predict
from hf_debias.cli.repair import repair
from hf_debias.cli.scan import scan
from hf_debias.cli.sharing import export, push
from hf_debias.cli.zero_shot import zero_shot
from hf_debias.comparing import FILES as COMPARISON_FILES
from hf_debias.data.outputs import check_apart
from hf_debias.errors import DebiasWarning, InputError
from hf_debias.processes import only_main_prints
from hf_debias.terminal import console
from hf_debias.version import __version__

_OUTPUTS = ("out", "html", "junit", "contact_sheet", "checkpoints")
# By its metavar, what a parameter reads. The options that name a model may have any.
_INPUTS = {"DATA": "the data", "TRAIN": "the data", "FOLDER": "the data", "MODEL": "the model", "FILE": "the file"}


class CheckedCommand(SectionedCommand):
    """A subcommand that, before any work, refuses an option given twice and an output that overlaps an input."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Parse as usual. The parser would silently take the last of two values."""
        given = Counter(self.make_parser(ctx).parse_args(list(args))[2])
        rest = super().parse_args(ctx, args)
        for parameter, count in given.items():
            if count > 1 and not parameter.multiple:
                raise InputError(
                    f"{' or '.join([*parameter.opts, *parameter.secondary_opts])} is given {count} times. Give it once."
                )
        return rest

    def invoke(self, ctx: Any) -> Any:
        """Run the subcommand, if its paths are apart."""
        outputs, inputs = dict[str, str](), list[tuple[str, str]]()
        for parameter in self.params:
            name, flag = str(parameter.name), parameter.opts[0]
            if not (value := ctx.params.get(name)):
                continue
            if name == "out" and self.name == "compare":  # it adds files to a folder, and leaves the others alone
                outputs |= {f"{flag} ({file})": str(Path(value, file)) for file in COMPARISON_FILES}
            elif name in _OUTPUTS or (name == "answers" and ctx.params.get("ask")):
                outputs[flag] = value
            elif role := _INPUTS.get("MODEL" if name in ("model", "baseline") else str(parameter.metavar)):
                inputs += [(role, each) for each in (value if isinstance(value, list | tuple) else [value])]
        check_apart(outputs, inputs)
        return super().invoke(ctx)


app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (scan, demo, discover, repair, fit, zero_shot, predict, audit, compare, push, export, cache):
    # A summary that is given is wrapped. One that Typer takes from the docstring is cut to a line.
    app.command(cls=CheckedCommand, short_help=str(command.__doc__).partition("\n")[0])(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"hf-debias {__version__}")
        raise typer.Exit


@app.callback(epilog="For a command's options and an example, run: hf-debias COMMAND --help")
def overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find a classifier's shortcut, remove it, and check the result.

    A shortcut is something that sways a model but should not decide the label, such as a country's name or a photo's
    background. If you have a model, start with scan. If you have only labelled data, start with discover.
    """


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a subcommand. Exit status: 0 done, 1 a threshold was missed, 2 bad input."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that its encoding lacks must not cost the report
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.simplefilter("default", DebiasWarning)
        warnings.showwarning = _show_warning
        try:
            with only_main_prints():
                app(args=arguments, prog_name="hf-debias")
        except (InputError, OSError) as error:
            _fail(str(error))
        except MemoryError:
            _fail("The memory ran out. Use fewer rows or a smaller model. Finished embeddings stay in the cache.")
        except RuntimeError as error:
            if type(error).__name__ != "OutOfMemoryError":  # torch's, which is too slow to import here
                raise
            _fail("The device's memory ran out. Free some, choose a smaller model, or empty CUDA_VISIBLE_DEVICES.")


def _fail(message: str) -> None:
    console(stderr=True).print(f"Error: {message}", style="red", soft_wrap=True)
    sys.exit(2)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    with tqdm.external_write_mode():  # which takes a progress bar off the line first
        console(stderr=True).print(f"Warning: {message}", style="yellow", soft_wrap=True)
