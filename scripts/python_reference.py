#!/usr/bin/env python3
"""Writes docs/python-api.md from the installed package, or with --check says whether it is current.

It imports the package, because most operations are made by a call and have no `def` to read.
"""

import inspect
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import frit

PAGE = Path(__file__).resolve().parent.parent / "docs" / "python-api.md"
INTRODUCTION = """# Python API

This page lists every public name of the package. A name that PyTorch also has means
[what it does there](from-pytorch.md), and takes the arguments shown. `help(name)` gives the whole
of a description. `scripts/python_reference.py` writes this page from the package, so edit that.
"""


def belongs(module: ModuleType, value: Any) -> bool:
    """Whether `module` offers `value`, and does not merely use it."""
    home = str(getattr(value, "__module__", ""))
    private_parts = module.__name__.rpartition(".")[0] + "._"  # As of frit.nn.functional.
    if module is not frit and (
        home in (module.__name__, "frit._C") or home.startswith(private_parts)
    ):
        return callable(value)
    return home.partition(".")[0] == "frit" and any(value is v for v in public(frit).values())


def public(owner: Any) -> dict[str, Any]:
    names = getattr(owner, "__all__", dir(owner))
    return {name: getattr(owner, name) for name in sorted(names) if not name.startswith("_")}


def modules(module: ModuleType) -> Iterator[ModuleType]:
    yield module
    for name, value in public(module).items():
        if inspect.ismodule(value) and value.__name__ == f"{module.__name__}.{name}":
            yield from modules(value)


def parameters(function: Any) -> str:
    """Its signature without annotations, or nothing for a class or a function in C."""
    if not inspect.isfunction(function):
        return ""
    listed = inspect.signature(function).parameters.values()
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in listed])
    return re.sub(r"=<[^>]*>", "=...", str(bare))


def summary(value: Any) -> str:
    """The first sentence of its own docstring."""
    text = " ".join((value.__doc__ or "").split())
    return re.split(r"(?<=\.) ", text)[0].replace("|", "\\|")


def listed(names: list[str]) -> str:
    return ",\n".join(f"`{name}`" for name in names) + "."


def section(module: ModuleType) -> Iterator[str]:
    members = {n: v for n, v in public(module).items() if belongs(module, v)}
    if not members:
        return
    yield f"## {module.__name__}"
    rows = [f"| `{n}{parameters(v)}` | {summary(v)} |" for n, v in members.items() if callable(v)]
    yield "\n".join(["| Name | Notes |", "| --- | --- |", *rows])
    if constants := [name for name, value in members.items() if not callable(value)]:
        yield "Constants:\n" + listed(constants)


def page() -> str:
    parts = [part for module in modules(frit) for part in section(module)]
    parts += ["## frit.Tensor", "Methods and attributes:\n" + listed(list(public(frit.Tensor)))]
    titles = [part.removeprefix("## ") for part in parts if part.startswith("## ")]
    contents = ",\n".join(f"[{title}](#{title.replace('.', '').lower()})" for title in titles)
    return "\n\n".join([INTRODUCTION.rstrip(), contents, *parts]) + "\n"


if __name__ == "__main__":
    if sys.argv[1:] != ["--check"]:
        PAGE.write_text(page())
    elif PAGE.read_text() != page():
        sys.exit("docs/python-api.md is out of date: run scripts/python_reference.py")
