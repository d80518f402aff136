"""Options that several commands share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from rfreport.cli.output import ENDINGS
from rfreport.references import NamedModel, names_python_model, trusting_code

F = TypeVar("F", bound=Callable[..., Any])

size_option = click.option("--size", metavar="S", help="Input size, such as 224 or 480x640. Default: the first.")
input_option = click.option(
    "--input", "input_name", metavar="NAME", help="Start from this input of the model, or from this layer."
)
outputs_option = click.option(
    "--output",
    "outputs",
    metavar="NAME",
    multiple=True,
    help="Keep only what this output needs. A name or a glob; repeat it for several.",
)
templates_option = click.option(
    "--templates", type=click.Path(exists=True, path_type=Path), help="Your templates, over the shipped ones."
)
paper_option = click.option(
    "--paper", type=click.Choice(["a4", "letter"], case_sensitive=False), default="a4", show_default=True
)


def document_options(command: F) -> F:
    """`--format` as `form`, `-o` as `output`, `--templates` and `--paper`."""
    forms = click.Choice(list(ENDINGS), case_sensitive=False)
    form = click.option("--format", "form", type=forms, help="Default: by FILE's ending, or table.")
    output = click.option("-o", "--output", metavar="FILE", type=click.Path(dir_okay=False, path_type=Path))
    return form(output(templates_option(paper_option(command))))


def _trust(context: click.Context, _parameter: click.Parameter, consent: bool) -> None:
    context.find_root().with_resource(trusting_code(consent))


def _arguments(_context: click.Context, _parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    if not pairs:
        return {}
    from rfreport.config.arguments import typed_arguments

    return typed_arguments(pairs)


arg_option = click.option(
    "--arg",
    "args",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_arguments,
    help="A keyword argument for FILE.py:NAME, timm:NAME or torchvision:NAME. Repeat it for several.",
)
_trust_option = click.option(
    "--trust-code",
    is_flag=True,
    callback=_trust,
    expose_value=False,
    help="Let configs run the Python code that they name. So does RFREPORT_TRUST_CODE=1.",
)


def code_options(command: F) -> F:
    """`--arg`, passed as `args`, and `--trust-code`, which holds until the command ends."""
    return arg_option(_trust_option(command))


def with_arguments(paths: Sequence[str], args: dict[str, Any], size: str | None = None) -> tuple[str, ...]:
    """For a command with several models: `--arg` goes to those that are typed as Python models."""
    if (args or size) and not any(map(names_python_model, paths)):
        option = "--arg" if args else "--size"
        raise click.UsageError(f"{option} is for a model given as FILE.py:NAME, timm:NAME or torchvision:NAME")
    return tuple(NamedModel(path, args, size=size) if names_python_model(path) else path for path in paths)


def format_option(*choices: str) -> Callable[[F], F]:
    """`--format`, passed as `form`; the first choice is the default."""
    kind = click.Choice(choices, case_sensitive=False)
    return click.option("--format", "form", type=kind, default=choices[0], show_default=True)
