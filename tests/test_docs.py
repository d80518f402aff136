"""The manual's examples run, its links lead somewhere, and its references are complete."""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest

import rfreport
from rfreport.analysis import TABLES
from rfreport.config.layers import SCHEMAS, Keys
from rfreport.tables import comparison, variants

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
DESCRIBED = TABLES | {"variants": variants.COLUMNS}


def examples(language, having=""):
    return [
        pytest.param(block, id=page.name)
        for page in PAGES
        if (block := re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M))
        if re.search(having, "".join(block), re.M)
    ]


@pytest.fixture(autouse=True)
def _in_a_copy_of_the_checkout(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "configs", tmp_path / "configs")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("blocks", examples("yaml", "^(layers|extends):"))
def test_configs(blocks, write):
    for block in blocks:
        if re.search("^(layers|extends):", block, re.M):
            assert len(rfreport.analyze(write("configs/example.yaml", block)).layers)


@pytest.mark.parametrize("blocks", examples("pycon"))
def test_python(blocks):
    session = doctest.DocTestParser().get_doctest("\n".join(blocks), {}, "example", None, 0)
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(session).failed == 0


@pytest.mark.parametrize("blocks", examples("console"))
def test_commands(blocks, cli):
    for command, shown in re.findall(r"^\$ rfreport (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks), re.M):
        printed = cli(*shlex.split(command)).stdout
        assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed


def test_links():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\(([^):#]+)[)#]", page.read_text(encoding="utf-8"))
    ]
    assert links
    assert [link for page, link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("table", DESCRIBED)
def test_the_columns_are_described_as_they_are_declared(table):
    section = (ROOT / "docs/columns.md").read_text(encoding="utf-8").split(f"\n## {table}")[1].split("##")[0]
    declared = [f"| `{column.name}` | {column.meaning} |" for column in DESCRIBED[table]]
    assert re.findall(r"^\| `.*", section, re.M) == declared, "the rows should be:\n" + "\n".join(declared)


def test_the_columns_of_a_comparison_are_described_as_they_are_declared():
    section = (ROOT / "docs/columns.md").read_text(encoding="utf-8").split("## A comparison's CSV")[1].split("##")[0]
    assert re.findall(r"^\| `.*", section, re.M) == [f"| `{it.name}` | {it.meaning} |" for it in comparison.COLUMNS]


def test_every_layer_with_keys_is_described():
    page = (ROOT / "docs/configs.md").read_text(encoding="utf-8")
    assert [name for name, schema in SCHEMAS.items() if schema is not Keys and f"`{name}`" not in page] == []
