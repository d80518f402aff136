"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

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


def format_option(*choices: str) -> Callable[[F], F]:
    """`--format`, passed as `form`; the first choice is the default."""
    kind = click.Choice(choices, case_sensitive=False)
    return click.option("--format", "form", type=kind, default=choices[0], show_default=True)
