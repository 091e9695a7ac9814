"""The table of fixes. A new one is a file here that defines a `Fix`, and a line below.

Their files are imported on demand, so that listing the names needs no torch.
"""

from importlib import import_module
from typing import Any

from hf_debias.errors import InputError, listing

DEFAULT_FIX = "offsets"
FIXES = {
    "erm": "plain.Erm",
    "biases-only": "plain.BiasesOnly",
    "offsets": "offsets.Offsets",
    "prift": "prift.Prift",
    "prift-refined": "prift_refined.PriftRefined",
    "zero-shot": "plain.ZeroShot",
    "class-balanced": "plain.ClassBalanced",
    "xrm": "xrm.Xrm",
    "jtt": "validated.Jtt",
    "afr": "validated.Afr",
    "ccr": "validated.Ccr",
    "dfr": "validated.Dfr",
    "group-balanced": "plain.GroupBalanced",
    "group-dro": "validated.GroupDro",
    "leace": "erasers.Leace",
    "inlp": "erasers.Inlp",
}


def fix_named(name: str) -> Any:
    """The class of `Fix` under one of the table's names."""
    if name not in FIXES:
        raise InputError(f"There is no method {name!r}. Choose one of {listing(FIXES, len(FIXES))}.")
    module, _, attribute = FIXES[name].partition(".")
    return getattr(import_module(f"{__name__}.{module}"), attribute)


def split_name(method: str) -> tuple[str, str]:
    """A fix's name as the table spells it, and the assignment after it, as in "prift:oracle"."""
    name, _, assignment = method.lower().replace("_", "-").partition(":")
    return name, assignment
