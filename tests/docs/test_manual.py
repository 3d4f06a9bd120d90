"""The manual's Python programs run, and what it points to exists.

A Python block that starts with an import is a whole program. A text block right after it is what it
must print.
"""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
PROGRAM = re.compile(r"^```python\n(import .*?)^```\n(?:\n```text\n(.*?)^```)?", re.M | re.S)
PROGRAMS = {
    f"{page.stem}-{number}": match.groups()
    for page in PAGES
    for number, match in enumerate(PROGRAM.finditer(page.read_text()), 1)
}
SOURCE = re.compile(
    r"`((?:base|ir|passes|codegen|runtime|tensor|import|python|tests|scripts)/[\w./-]*)`"
)


def prose(page):
    return re.sub(r"^```.*?^```|^    [^\n]*", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    text = prose(page)
    titles = re.findall(r"^#+ (.*)", text, re.M)
    slugs = {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}
    return slugs | set(re.findall(r'<a id="(\w+)">', text))


def test_programs_are_found():
    assert PROGRAMS["python-1"][1] and "README-1" in PROGRAMS


@pytest.mark.parametrize("name", PROGRAMS)
def test_program_prints_what_the_page_says(name, tmp_path):
    source, expected = PROGRAMS[name]
    (tmp_path / "program.py").write_text(source)
    run = subprocess.run([sys.executable, "program.py"], cwd=tmp_path, capture_output=True)
    assert run.returncode == 0, run.stderr.decode()
    assert expected is None or run.stdout.decode().rstrip() == expected.rstrip()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_and_source_paths_exist(page):
    links = {}
    for path, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)(?:#([\w-]+))?\)", prose(page)):
        links.setdefault(page.parent / path if path else page, set()).update(filter(None, [anchor]))
    paths = [*links, *(ROOT / path for path in SOURCE.findall(prose(page)))]
    assert not [path for path in paths if not path.exists()]
    assert not [
        (path.name, a) for path, used in links.items() if used for a in used - anchors(path)
    ]
