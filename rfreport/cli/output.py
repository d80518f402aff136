"""Output that several commands share."""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    import pandas as pd


def echo_data(table: "pd.DataFrame", form: str) -> None:
    """As `csv` or `json`, in the same bytes on every machine."""
    from rfreport.writers.delimited import to_csv, to_json

    click.echo((to_csv(table) if form == "csv" else to_json(table.to_dict("records"))).encode(), nl=False)
