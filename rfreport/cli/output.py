"""Output that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rfreport.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


def echo_data(table: "pd.DataFrame", form: str) -> None:
    """As `csv` or `json`, in the same bytes on every machine."""
    from rfreport.writers.delimited import to_csv, to_json

    click.echo((to_csv(table) if form == "csv" else to_json(table.to_dict("records"))).encode(), nl=False)


@contextmanager
def writing(output: Path) -> Iterator[None]:
    """Make the folder of the file given with -o, and explain a failure to write there."""
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}; choose another place with -o", output) from None
