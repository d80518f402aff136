"""`rfreport schema`."""

import click


@click.command("schema")
def command() -> None:
    """Print the JSON Schema of a config, for editors."""
    from rfreport.writers.json_schema import json_schema

    click.echo(json_schema().encode(), nl=False)
