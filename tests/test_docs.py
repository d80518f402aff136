"""The manual's examples run, its links lead somewhere, and its references are complete."""

import re
import shutil
from functools import cache

import pytest
from markdown_it import MarkdownIt

from rfreport.analysis import TABLES
from rfreport.config.layers import SCHEMAS, Keys
from rfreport.tables import comparison, variants
from tests.manual import NEED_PYTORCH, PAGES, ROOT, follow, has_examples

DESCRIBED = TABLES | {"variants": variants.COLUMNS}


@pytest.mark.usefixtures("git")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if has_examples(page) and page not in NEED_PYTORCH], ids=lambda page: page.name
)
def test_examples(page, cli, write):
    shutil.copytree(ROOT / "configs", "configs")
    follow(page, cli, write)


@cache
def parsed(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def links(page):
    inline = [child for token in parsed(page) for child in token.children or ()]
    targets = [token.attrs.get("href") or token.attrs.get("src") for token in inline]
    return [target for target in targets if target and "://" not in target]


def anchors(page):
    """As GitHub makes them from the headings."""
    tokens = parsed(page)
    headings = [tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_links_lead_to_files_and_headings():
    found = [(page, link) for page in [*PAGES, ROOT / "CHANGELOG.md"] for link in links(page)]
    assert any("#" in link for _, link in found)
    assert [f"{page.name}: {link}" for page, link in found if not leads_somewhere(page, link)] == []


def test_the_readme_lists_every_page():
    readme, *pages = PAGES
    assert {f"docs/{page.name}" for page in pages} - set(links(readme)) == set()


@pytest.mark.parametrize("table", DESCRIBED)
def test_the_columns_are_described_as_they_are_declared(table):
    section = (ROOT / "docs/columns.md").read_text(encoding="utf-8").split(f"\n## {table}")[1].split("##")[0]
    declared = [f"| `{column.name}` | {column.meaning} |" for column in DESCRIBED[table]]
    assert re.findall(r"^\| `.*", section, re.M) == declared, "the rows should be:\n" + "\n".join(declared)


def test_the_columns_of_a_comparison_are_described_as_they_are_declared():
    section = (ROOT / "docs/columns.md").read_text(encoding="utf-8").split("## A comparison's CSV")[1].split("##")[0]
    assert re.findall(r"^\| `.*", section, re.M) == [f"| `{it.name}` | {it.meaning} |" for it in comparison.COLUMNS]


def test_every_layer_with_keys_is_described():
    page = (ROOT / "docs/layers.md").read_text(encoding="utf-8")
    assert [name for name, schema in SCHEMAS.items() if schema is not Keys and f"`{name}`" not in page] == []
