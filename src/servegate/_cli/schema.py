"""`servegate schema`."""

import json

import click

from servegate._engines.table import ENGINES
from servegate._plan.reference import plan_reference
from servegate._plan.schema import plan_schema
from servegate._traffic.workloads.builtin import BUILTIN_CASES


@click.command()
@click.option("--markdown", is_flag=True, help="Print tables of the keys, for people.")
def command(markdown: bool) -> None:
    """Print the JSON Schema of a plan, for editors."""
    schema = plan_schema(ENGINES, BUILTIN_CASES)
    click.echo(plan_reference(schema) if markdown else json.dumps(schema, indent=2))
