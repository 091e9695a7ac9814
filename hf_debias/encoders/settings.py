"""Which encoder, back end and precision are used. Nothing here imports torch."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from importlib.util import find_spec
from typing import Any, ParamSpec, TypeVar

from tqdm import tqdm

from hf_debias.errors import InputError, listing
from hf_debias.terminal import console, no_progress_bars

DEFAULT_ENCODER = "intfloat/e5-base-v2"
DEFAULT_PAIR_ENCODER = "FacebookAI/roberta-base"
DEFAULT_BACKBONE = "google/siglip-base-patch16-224"
DEFAULT_BACKEND = "torch"
_NEEDS = {DEFAULT_BACKEND: (), "openvino": ("openvino",)}
BACKENDS = tuple(_NEEDS)
PRECISIONS = ("auto", "float32", "bfloat16")
_VARIABLE = "HF_DEBIAS_PRECISION"

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def check_backend(name: str) -> None:
    """Refuse a back end that is unknown or not installed."""
    if name not in BACKENDS:
        raise InputError(f"There is no back end {name!r}. Choose --backend from {listing(BACKENDS)}.")
    if not all(map(find_spec, _NEEDS[name])):
        raise InputError(
            f'The back end {name!r} is not installed. In your clone of hf_debias, run: pip install ".[{name}]"'
        )


@dataclass(frozen=True)
class _Choice:
    precision: str | None
    verbose: bool
    announced: set[str] = field(default_factory=set)


_run: ContextVar[_Choice | None] = ContextVar("run", default=None)


def asked_precision() -> str:
    """One of `PRECISIONS`: that of the enclosing `using_precision`, or else of the environment."""
    run = _run.get()
    return (run and run.precision) or _checked(os.environ.get(_VARIABLE) or "auto", _VARIABLE)


@contextmanager
def using_precision(precision: str | None, *, verbose: bool = False) -> Iterator[None]:
    """Run the block's models in one of `PRECISIONS`; None changes nothing. Threads do not inherit it."""
    outer = _run.get() or _Choice(None, verbose)
    chosen = outer.precision if precision is None else _checked(precision, "--precision")
    token = _run.set(_Choice(chosen, verbose and outer.verbose, outer.announced))
    try:
        yield
    finally:
        _run.reset(token)


def takes_precision(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Run a command or function under its `precision` and `verbose` keywords, so that it need not hand them down."""

    @wraps(function)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        options: dict[str, Any] = kwargs
        precision, backend = options.get("precision"), options.get("backend", DEFAULT_BACKEND)
        verbose = options.get("verbose", True)
        with using_precision(precision, verbose=verbose), nullcontext() if verbose else no_progress_bars():
            if precision not in (None, "auto") and backend != DEFAULT_BACKEND:
                raise InputError(f"--precision {precision} is for the back end {DEFAULT_BACKEND!r}. Drop --backend.")
            return function(*args, **kwargs)

    return run


def announce(precision: str) -> None:
    """Say on standard error, once per run, that a model is run in this precision."""
    run = _run.get()
    if run and run.verbose and precision not in run.announced:
        run.announced.add(precision)
        hint = " (--precision float32 is exact)" if precision.startswith("mixed") else ""
        with tqdm.external_write_mode():
            console(stderr=True).print(f"Precision: {precision}{hint}", style="dim")


def _checked(precision: str, source: str) -> str:
    if precision not in PRECISIONS:
        raise InputError(f"{source} is {precision!r}. Choose one of {listing(PRECISIONS)}.")
    return precision
