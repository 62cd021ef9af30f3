"""The manual's generated pages are current, and its links lead somewhere."""

import re
import sys

import pytest

from harness import ANALYZER, ROOT, execute

GENERATED = {
    "docs/findings.md": ["scripts/catalogue.py"],
    "docs/errors.md": ["scripts/errors_page.py"],
    "docs/commands.md": ["scripts/commands_page.py", ANALYZER, "markdown"],
    "packaging/cudnnwatch.1": ["scripts/commands_page.py", ANALYZER, "man"],
}
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "tests/cases/README.md"]


@pytest.mark.parametrize("page", GENERATED)
def test_a_generated_page_is_current(page):
    result = execute([sys.executable, "-B", *GENERATED[page]], cwd=ROOT)
    assert (ROOT / page).read_text() == result.stdout, f"run `make docs`\n{result.stderr}"


def prose_of(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def is_broken(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return not target.exists() or bool(anchor and anchor not in anchors_of(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose_of(page))
    assert [link for link in links if is_broken(page, link)] == []


def test_the_readme_lists_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert linked == {page.name for page in ROOT.glob("docs/*.md")}
