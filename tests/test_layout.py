"""Rules on the source as a whole."""

import ast
import tomllib
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCES = sorted((ROOT / "rfreport").rglob("*.py"))


def test_every_package_is_installed():
    """setuptools cannot find them itself, since two of them are folders of data outside `rfreport`."""
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]
    folders = {".".join(file.parent.relative_to(ROOT).parts) for file in SOURCES}
    assert set(settings["packages"]) == folders | set(settings["package-dir"])


def test_no_class_name_has_two_meanings():
    statements = [it for file in SOURCES for it in ast.parse(file.read_bytes()).body]
    names = Counter(it.name for it in statements if isinstance(it, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
