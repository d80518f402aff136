"""`rfreport init`."""

import json
import os
import re
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import click

from rfreport.cli.options import arg_option
from rfreport.errors import InputError
from rfreport.files import package_folder
from rfreport.references import ZOOS, CodeReference, code_reference
from rfreport.text import printable

_WORKFLOW = ".github/workflows/rfreport.yml"
_EXAMPLE = "configs/network.yaml"
_STARTERS = {
    _EXAMPLE: "network.yaml",
    "Makefile": "targets.mk",
    _WORKFLOW: "workflow.yml",
    "reports/.gitignore": "gitignore",
    "reports/.gitattributes": "gitattributes",
}
_INSTALL = '          python -m pip install "$RFREPORT_SOURCE"\n'
_CONSENT = '  RFREPORT_TRUST_CODE: "1"  # the configs run the code of this repository, as its tests do\n'
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_UNKNOWN_SOURCE = "${{ vars.RFREPORT_SOURCE }}"
_SHAREABLE_URL = re.compile(r"git\+https://[\w.:-]+/[\w./~+-]+@\w+")  # no password, and no path of one machine


@click.command("init")
@click.argument("target", default=".", metavar="[FILE.py:NAME | FOLDER]")
@click.option("--size", metavar="S", help="The input size of FILE.py:NAME, such as 480x640. Default: 224.")
@arg_option
def command(target: str, size: str | None, args: dict[str, Any]) -> None:
    """Write a config, Makefile targets and a GitHub workflow. Nothing is overwritten, and no code is run.

    With FILE.py:NAME or package.module:NAME, the config names that model. Otherwise it is an example in YAML.
    """
    from rfreport.writers.json_schema import json_schema

    files = {name: _starter(starter) for name, starter in _STARTERS.items()}
    code = code_reference(target)
    if code:
        folder, files = Path(), _for_code(files, code, size or "224", args)
    else:
        folder = _checked_folder(target, bool(size or args))
    files["rfreport.schema.json"] = json_schema()
    if source := _installed_from():
        files[_WORKFLOW] = files[_WORKFLOW].replace(_UNKNOWN_SOURCE, source)
    makefile = next((name for name in _MAKEFILES if (folder / name).is_file()), "Makefile")
    targets = files[makefile] = files.pop("Makefile")
    written = [name for name, text in files.items() if _create(folder / name, text)]
    if b"rfreport" not in (folder / makefile).read_bytes():
        click.echo(f"\nAdd these lines to your {makefile}:\n\n{targets}", nl=False)
    elif code and not _gives_consent(folder / makefile):
        click.echo(f"\nAdd --trust-code to the rfreport commands in your {makefile}.")
    if code and not _gives_consent(folder / _WORKFLOW):
        click.echo(f"\nIn {_WORKFLOW}, add to `env`:\n\n{_CONSENT}\nand to the step that installs:\n")
        click.echo(_starter("python-steps.yml"), nl=False)
    build = "rfreport build --trust-code" if code else "rfreport build"
    click.echo(f"\nNext: run `{build}`, open reports/index.html, and commit `reports`.")
    if _WORKFLOW in written and not source:
        click.echo("For the workflow, set the repository variable RFREPORT_SOURCE to rfreport's git URL or wheel.")


def _starter(name: str) -> str:
    return (package_folder("templates") / "starter" / name).read_text(encoding="utf-8")


def _checked_folder(target: str, has_model_options: bool) -> Path:
    folder = Path(target)
    if folder.is_file() or target.startswith(ZOOS) or (not folder.is_dir() and re.search(r"\.py(:|$)", target)):
        raise InputError(f"`{target}` is not a folder; to name a model, give its file and class, as in `model.py:Net`")
    if has_model_options:
        raise click.UsageError("--size and --arg are for a model given as FILE.py:NAME")
    return folder


def _for_code(files: dict[str, str], code: CodeReference, size: str, args: dict[str, Any]) -> dict[str, str]:
    """The starters for a project whose config names its own code."""
    workflow = files[_WORKFLOW].replace("\nenv:\n", f"\nenv:\n{_CONSENT}")
    workflow = workflow.replace(_INSTALL, _INSTALL + _starter("python-steps.yml"))
    targets = re.sub(r"(\trfreport \w+)", r"\1 --trust-code", files["Makefile"])
    kept = {name: text for name, text in files.items() if name != _EXAMPLE}
    return {f"configs/{code.name}.yaml": _config(code, size, args), **kept, "Makefile": targets, _WORKFLOW: workflow}


def _config(code: CodeReference, size: str, args: dict[str, Any]) -> str:
    from rfreport.config.arguments import dumped
    from rfreport.config.sizes import parse_size
    from rfreport.text import by_axis

    if code.file:
        if not code.file.is_file():
            raise InputError(f"there is no file `{code.file}`; check the path")
        file = code.file.parent.resolve() / code.file.name
        code = code._replace(target=Path(os.path.relpath(file, Path("configs").resolve())).as_posix())
    lines = ["# yaml-language-server: $schema=../rfreport.schema.json\n", dumped("model", str(code))]
    lines.append(dumped("args", args) if args else "# args: {width: 32}  # keyword arguments\n")
    lines.append(_starter("python.yaml").replace("{size}", by_axis(parse_size(size).lengths.on(1))))
    return "".join(lines)


def _gives_consent(file: Path) -> bool:
    return file.is_file() and re.search(b"--trust-code|RFREPORT_TRUST_CODE", file.read_bytes()) is not None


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
