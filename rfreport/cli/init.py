"""`rfreport init`."""

import json
import re
from importlib.metadata import distributions
from pathlib import Path

import click

from rfreport.files import package_folder
from rfreport.text import printable

_WORKFLOW = ".github/workflows/rfreport.yml"
_STARTERS = {
    "configs/network.yaml": "network.yaml",
    "Makefile": "targets.mk",
    _WORKFLOW: "workflow.yml",
    "reports/.gitignore": "gitignore",
    "reports/.gitattributes": "gitattributes",
}
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_UNKNOWN_SOURCE = "${{ vars.RFREPORT_SOURCE }}"
_SHAREABLE_URL = re.compile(r"git\+https://[\w.:-]+/[\w./~+-]+@\w+")  # no password, and no path of one machine


@click.command("init")
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
def command(folder: Path) -> None:
    """Write a starter config, Makefile targets and a GitHub workflow. Nothing is overwritten."""
    from rfreport.writers.json_schema import json_schema

    starters = package_folder("templates") / "starter"
    files = {name: (starters / starter).read_text(encoding="utf-8") for name, starter in _STARTERS.items()}
    files["rfreport.schema.json"] = json_schema()
    if source := _installed_from():
        files[_WORKFLOW] = files[_WORKFLOW].replace(_UNKNOWN_SOURCE, source)
    makefile = next((name for name in _MAKEFILES if (folder / name).is_file()), "Makefile")
    targets = files[makefile] = files.pop("Makefile")
    written = [name for name, text in files.items() if _create(folder / name, text)]
    if b"rfreport" not in (folder / makefile).read_bytes():
        click.echo(f"\nAdd these lines to your {makefile}:\n\n{targets}", nl=False)
    click.echo("\nNext: run `rfreport build`, open reports/index.html, and commit `reports`.")
    if _WORKFLOW in written and not source:
        click.echo("For the workflow, set the repository variable RFREPORT_SOURCE to rfreport's git URL or wheel.")


def _create(path: Path, text: str) -> bool:
    from rfreport.writers.saving import create

    if not create(path, text.encode()):
        click.echo(printable(f"kept   {path}, which exists"))
        return False
    click.echo(printable(f"wrote  {path}"))
    return True


def _installed_from() -> str | None:
    """The git URL and commit that pip recorded, if a CI runner could use them too."""
    for installed in distributions(name="rfreport"):
        origin = json.loads(installed.read_text("direct_url.json") or "{}")
        vcs = origin.get("vcs_info", {})
        if _SHAREABLE_URL.fullmatch(url := f"{vcs.get('vcs')}+{origin.get('url')}@{vcs.get('commit_id')}"):
            return url
    return None
