"""The manual's links, examples and stated limits."""

import re
from pathlib import Path

import pytest

from streamnb.engine.records import values

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def read(page):
    return page.read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", read(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read(page)):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), f"{target}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_placeholder_is_left(page):
    assert not re.findall(r"\b(FIGURE|TODO|TBD)\b", read(page))


def test_the_readmes_python_runs():
    [example] = re.findall(r"```python\n(.*?)```", read(PAGES[0]), re.DOTALL)
    names = {}
    exec(example, names)
    assert names["model"].predict_one("今天天气") == "chat"


def test_the_stated_limits_are_the_decoders():
    page = read(ROOT / "docs/guarantees.md")
    for row in (
        f"A record's value | {values.MAX_VALUE_BYTES >> 20} MiB",
        f"JSON nesting | {values.MAX_DEPTH} levels",
        f"An id | {values.MAX_ID_CHARACTERS} characters",
        f"A label or a source | {values.MAX_LABEL_CHARACTERS} characters",
        f"together | {values.MAX_FEATURE_CHARACTERS:,} characters",
    ):
        assert row in page
