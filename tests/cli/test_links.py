"""Every link between the repository's pages leads to a file, and to a heading if it names one."""

import re
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[2]
FOLDERS = "docs", "firmware", "model", "packaging", "proofs", "reference", "tests"


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


@cache
def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


def test_every_link_leads_somewhere():
    found = [*ROOT.glob("*.md"), *(page for folder in FOLDERS for page in (ROOT / folder).rglob("*.md"))]
    pages = [page.relative_to(ROOT) for page in found if "build" not in page.relative_to(ROOT).parts]
    assert len(pages) > 40
    assert [f"{page}: {link}" for page in pages for link in broken_links(ROOT / page)] == []


def test_a_broken_link_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `b` (c)\n[1](#a-b-c) [2](page.md) [3](page.md#a-b) [4](gone.md)\n")
    assert list(broken_links(page)) == ["page.md#a-b", "gone.md"]
