import os

import pytest

from rfreport.build.names import SOURCE_FILE
from tests.build.test_build import NET


class Project:
    """Three small configs, one of which extends another."""

    def __init__(self, cli, write):
        self.cli = cli
        self.configs = write("configs/base.yaml", NET).parent
        self.reports = self.configs.with_name("reports")
        write("configs/child.yaml", "extends: base.yaml\noverride: {c: {stride: 2}}\n")
        write("configs/other.yaml", NET)

    def build(self, *options):
        return self.cli("build", self.configs, "-o", self.reports, "--format", "csv", "--jobs", 1, *options)

    def edit(self, name, old, new):
        path = self.configs / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def paths(self):
        found = {path.relative_to(self.reports).as_posix(): path for path in self.reports.rglob("*") if path.is_file()}
        return {name: path for name, path in found.items() if not name.startswith(".") and path.name != SOURCE_FILE}

    def files(self):
        return {name: path.read_bytes() for name, path in self.paths().items()}

    def remade(self, *options):
        """Build, and name the reports that were written."""
        for path in self.paths().values():
            os.utime(path, (0, 0))
        assert self.build(*options).exit_code == 0
        return {
            name.split("/")[0] if "/" in name else "index" for name, it in self.paths().items() if it.stat().st_mtime
        }


@pytest.fixture
def project(cli, write):
    return Project(cli, write)
