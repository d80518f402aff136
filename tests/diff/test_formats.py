"""Each format of a diff, with names that try to act."""

import csv
import io
import re

import pytest
from markdown_it import MarkdownIt
from pypdf import PdfReader

from tests.diff.networks import conv

NAMES = [
    "<script>alert(1)</script>",
    "=cmd|'/c calc'!A1",
    "a|b\\|c",
    "`x``y",
    "[link](http://example.invalid)",
    "www.example.invalid",
    "@someone #1 :tada:",
    "**bold** _it_ ~~no~~",
    "{{ 7 * 7 }}",
    "\x1b[31mred\nline",
    "卷积1",
]
SHOWN = [name.replace("\x1b", "\\x1b").replace("\n", "\\n") for name in NAMES]


@pytest.fixture
def hostile(config):
    """Each name is renamed, or inserted, or read by an inserted layer."""
    old = config("old", [conv(f"{name}.", channels=index + 1) for index, name in enumerate(NAMES)])
    layers = [conv(name, 5, channels=index + 1) for index, name in enumerate(NAMES)]
    return old, config("new", [*layers, {"name": "all", "type": "concat", "from": NAMES}])


def test_names_are_text_in_a_terminal_and_in_json(hostile, cli, diff):
    text = cli("diff", *hostile).stdout
    assert "\x1b" not in text
    assert all(name in text for name in SHOWN)
    assert [cause["layer"] for cause in diff(*hostile)["causes"]] == [*SHOWN, "all"]


def test_names_are_text_in_markdown(hostile, cli):
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    parsed = tokens.parse(cli("diff", *hostile, "--format", "markdown").stdout)
    inline = [child for token in parsed for child in token.children or ()]
    assert {child.type for child in inline} == {"text", "code_inline"}
    assert not any(token.type.startswith("html") for token in parsed)
    assert set(SHOWN) <= {child.content for child in inline if child.type == "code_inline"}
    assert not re.search(r"@|#\d|www\.|://|:\w+:", " ".join(it.content for it in inline if it.type == "text"))


def test_names_are_text_in_a_spreadsheet_and_negative_numbers_are_numbers(hostile, config, cli):
    rows = list(csv.DictReader(io.StringIO(cli("diff", *hostile, "--format", "csv").stdout)))
    assert "'" + NAMES[1] in [row["layer"] for row in rows]
    assert not [cell for row in rows for cell in row.values() if cell.startswith(("=", "@", "+"))]
    shifted = cli("diff", config("a", [conv("a")]), config("b", [conv("a", pad=3)]), "--format", "csv").stdout
    assert "b,effect,,32x32,a,start,0.5,-1.5,\n" in shifted
    assert "b,cause,edited,,a,pad,1,3,pad 1 → 3\n" in shifted


def test_names_are_text_in_html_and_pdf(hostile, cli, tmp_path):
    for name in ("diff.html", "diff.pdf"):
        assert cli("diff", *hostile, "-o", tmp_path / name).exit_code == 0
    page = (tmp_path / "diff.html").read_text(encoding="utf-8")
    assert "<script>alert" not in page
    assert "&lt;script&gt;alert(1)" in page
    assert "{{ 7 * 7 }}" in page
    assert "<script>" in "".join(page.extract_text() for page in PdfReader(tmp_path / "diff.pdf").pages)


def test_a_long_comment_is_cut_and_keeps_the_edit(config, cli):
    old, new = ([conv(f"{side}{'卷' * 30}{index}", 1) for index in range(1200)] for side in ("old", "new"))
    new[-1]["stride"] = 2
    text = cli("diff", config("old", old), config("new", new), "--format", "markdown").stdout
    assert 50_000 < len(text.encode()) < 65_536
    assert "stride 1 → 2" in text
    assert (
        text.count("| renamed |") + int(re.search(r"([\d,]+) more causes left out", text)[1].replace(",", "")) == 1200
    )


def test_a_comment_on_many_networks_says_how_many_it_left_out(config, cli, tmp_path):
    for side, kernel in (("old", 1), ("new", 3)):
        for index in range(25):
            config(f"{side}/net{index}", [conv(letter * 1000, kernel) for letter in "abcd"])
    text = cli("diff", tmp_path / "old", tmp_path / "new", "--format", "markdown").stdout
    assert len(text.encode()) < 65_536
    assert text.count("#### ") + int(re.search(r"(\d+) more networks? left out", text)[1]) == 25


def test_the_output_never_replaces_an_input(saved, cli):
    table = saved("zf5")
    before = table.read_bytes()
    assert cli("diff", table, "zf5", "-o", table).exit_code == 2
    assert table.read_bytes() == before


@pytest.mark.parametrize("arguments", [[], ["zf5"], ["zf5", "zf5", "--against", "HEAD"]])
def test_usage(cli, arguments):
    assert "give OLD and NEW" in cli("diff", *arguments).stderr
