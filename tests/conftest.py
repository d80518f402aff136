import textwrap

import pytest
from click.testing import CliRunner

from rfreport.cli import main


@pytest.fixture
def cli():
    """Run the command in this process; a traceback fails the test."""

    def run(*arguments):
        return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)

    return run


@pytest.fixture
def write(tmp_path):
    """Write dedented text under the test's own folder, and return the path."""

    def write_file(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    return write_file
