"""`servegate tiers`."""

import os
import re
import sys
from pathlib import Path

import click

from servegate._system.text import for_terminal
from servegate._tiers.layout import Layout, read_layout

_root = click.option(
    "--root",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    default=".",
    help="A folder of the project. [default: the current one]",
)


def _checked(root: Path, tier: str | None = None) -> Layout:
    layout = read_layout(root)
    if tier is not None:
        layout.tier(tier)
    if layout.problems:
        click.echo(f"error: {layout.complaint}", err=True)
        sys.exit(1)
    return layout


@click.group()
def command() -> None:
    """Check, list and run test tiers.

    A test file's tier comes from its folder (tests/cpu, tests/gpu, tests/integration), from a
    manifest (tests/manifests/TIER.txt), or from [tool.servegate.tiers] in pyproject.toml.
    """


@command.command()
@_root
def check(root: Path) -> None:
    """Exit with 1 unless every test file is in exactly one tier. No test is imported."""
    counts = ", ".join(f"{name} {len(files)}" for name, files in _checked(root).files.items())
    click.echo(f"every test file is in one tier: {counts}")


@command.command("list")
@click.argument("tier")
@_root
def list_files(tier: str, root: Path) -> None:
    """Check the tiers, then print the paths of one tier's files."""
    for file in _checked(root, tier).files[tier]:
        click.echo(for_terminal(os.path.relpath(file)))


@command.command(context_settings={"ignore_unknown_options": True})
@click.argument("tier")
@click.argument("pytest_args", nargs=-1, type=click.UNPROCESSED)
@click.option(
    "--python",
    "pythons",
    multiple=True,
    metavar="LIST",
    help="Versions or paths, such as 3.9,3.13. [default: the one that runs servegate]",
)
@_root
def run(tier: str, pytest_args: tuple[str, ...], pythons: tuple[str, ...], root: Path) -> None:
    """Run a tier on each Python, in a fresh environment, failing on any skip.

    Each environment has pytest and the test-requirements of pyproject.toml.
    """
    from servegate._records.finding import exit_code, overall
    from servegate._tiers.pythons import run_tier

    wanted = [name for name in re.split(r"\s*,\s*", ",".join(pythons).strip()) if name]
    if pythons and not wanted:
        raise click.BadParameter("name at least one Python", param_hint="--python")
    layout = _checked(root, tier)
    findings = []
    for python in dict.fromkeys(wanted or [sys.executable]):
        click.echo(for_terminal(f"Running tier {tier} on Python {python}"))
        findings.append(run_tier(layout, tier, python, pytest_args))
    click.echo()
    for finding in findings:
        click.echo(for_terminal(f"{finding.verdict:5}  {finding.message}"))
    sys.exit(exit_code(overall(findings)))
