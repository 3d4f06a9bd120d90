#!/usr/bin/env python3
"""Writes docs/api.md from the public headers, or with --check says whether it is current.

A header's opening comment introduces its section, and `///` comments describe what follows them.
"""

import re
import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "api.md"
FOLDERS = ["include/frit", "mpi/include/frit"]
# What a newcomer needs first. The other headers follow by name.
FIRST = ["types", "tensor", "create", "realize", "view", "math", "reduce"]
INTRODUCTION = """# C API reference

`#include <frit/frit.h>` declares everything but the MPI library. To find a name, use the
[index](#index). `scripts/api_reference.py` writes this page from the headers, so edit those.

| Header | Holds |
| --- | --- |
"""
# A function, a type or a macro. Members and enumerators are found through their type.
DECLARED = re.compile(
    r"^(?:FRIT_API [^(]*?\b(?=\w+\()|#define |typedef (?:struct|enum|union) |typedef [^(;]*\(\*"
    r"|enum \{ )((?:frit|FRIT)_\w+)",
    re.MULTILINE,
)


def prose(comment: list[str]) -> str:
    """Markdown for comment lines. Code, in backquotes or indented, is left as it is."""

    def escape(match: re.Match[str]) -> str:
        return match[1] or "\\" + match[0]

    text = "\n".join(re.sub(r"^/+ ?", "", line) for line in comment)
    return re.sub(r"(`[^`]*`|^ {4}.*)|[*<\[|]|_\b|\b_", escape, text, flags=re.MULTILINE)


def c_lines(header: str) -> Iterator[str]:
    """The lines that a C user sees, less the guard and the includes."""
    header = re.sub(r"#ifdef __cplusplus\n.*?#else\n(.*?)#endif\n", r"\1", header, flags=re.DOTALL)
    header = re.sub(r"(#define \w+(\(.*?\))?) (.*\\\n)*.*\(.*", r"\1", header)
    for line in header.splitlines():
        if not re.match(r"#(ifndef|endif|include|define FRIT_(\w+_H|API)\b)|/// @[{}]", line):
            yield line.replace("/// @name ", "/// ")


def declarations(code: list[str]) -> str:
    """A code block without FRIT_API, with continued lines moved left to match."""
    lines, shift = [], 0
    for line in code:
        if not line.startswith(" "):
            shift = len("FRIT_API ") * line.startswith("FRIT_API ")
        lines.append(line[shift:] if line[:shift].strip() in ("", "FRIT_API") else line)
    return "```c\n" + "\n".join(lines) + "\n```"


def paragraphs(header: str) -> Iterator[str]:
    text = "\n".join(c_lines(header)) + "\n"
    for match in re.finditer(r"^((?://.*\n)*)((?:(?!//).+\n)*)", text, re.MULTILINE):
        comment, code = match[1].splitlines(), match[2].splitlines()
        if names := DECLARED.findall(match[2]):
            yield "".join(f'<a id="{name}"></a>' for name in names)
        if comment:
            yield prose(comment)
        if code:
            yield declarations(code)


def summary(header: str) -> str:
    """The first sentence of a header's opening comment."""
    return re.split(r"(?<=\.) ", " ".join(next(paragraphs(header)).split()))[0]


def index(sections: str) -> Iterator[str]:
    """A paragraph of links for each first letter, not counting the prefix."""
    names = sorted(set(re.findall(r'<a id="(\w+)">', sections)), key=lambda n: (n.lower(), n))
    for letter, group in groupby(names, lambda name: name[len("frit_")].upper()):
        yield f"**{letter}**\n" + ",\n".join(f"[`{name}`](#{name})" for name in group)


def page() -> str:
    paths = {path.stem: path for folder in FOLDERS for path in (ROOT / folder).glob("*.h")}
    contents, parts = INTRODUCTION, []
    for name in FIRST + sorted(paths.keys() - {"frit", *FIRST}):
        header = paths[name].read_text()
        contents += f"| [{name}.h](#{name}h) | {summary(header)} |\n"
        parts += [f"## {name}.h", *paragraphs(header)]
    parts = [contents, *parts, "## Index", *index("".join(parts))]
    return "\n\n".join(part.rstrip() for part in parts) + "\n"


if __name__ == "__main__":
    if sys.argv[1:] != ["--check"]:
        PAGE.write_text(page())
    elif PAGE.read_text() != page():
        sys.exit("docs/api.md is out of date: run scripts/api_reference.py")
