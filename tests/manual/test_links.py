"""The Markdown files link only to what exists, and the index lists the whole manual."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2].resolve()
MANUAL = sorted((ROOT / "docs").glob("*.md"))
INDEX = ROOT / "docs" / "README.md"


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def links(text):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", text) if "://" not in link]


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_relative_link_and_anchor_resolves():
    found = [(page, link) for page in (*ROOT.glob("*.md"), *MANUAL) for link in links(prose(page))]
    assert found
    assert [f"{page.relative_to(ROOT)}: {link}" for page, link in found if not resolves(page, link)] == []


def test_the_index_lists_every_page_once():
    contents, _ = prose(INDEX).split("## Glossary")
    listed = [link for link in links(contents) if "/" not in link]
    assert sorted(listed) == sorted(page.name for page in MANUAL if page != INDEX)
