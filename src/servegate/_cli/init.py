"""`servegate init`."""

import json
import textwrap
from pathlib import Path

import click

from servegate._cli.adoption.render import blanks, facts, render
from servegate._cli.adoption.source import install_source
from servegate._cli.adoption.subfolder import working_in
from servegate._cli.adoption.survey import KINDS, Repository, Survey, recognise
from servegate._cli.console import say
from servegate._plan.default import default_plan
from servegate._plan.servers import resolved
from servegate._records.errors import UsageError
from servegate._system.files import write_atomic
from servegate._system.trees import repository_root

PLAN, WORKFLOW = Path("servegate.yaml"), Path(".github/workflows/servegate.yml")
_RED_WHEN = {
    "engine": "{engine} does worse with its Python code than with the base's",
    "plugin": "{engine} does worse with this plugin than with the base's",
    "server": "the server that it builds does worse than the base's",
    "gateway": "a real engine does worse behind this gateway than behind the base's",
    "client": "its tests fail against a real {engine}",
    "deployment": "the release in {pinned_in}, or a flag in {flags_in}, changes for the worse",
}


@click.command()
@click.option(
    "--kind", type=click.Choice(KINDS), help="What the repository is. [default: by its files]"
)
@click.option(
    "--command",
    "own_command",
    metavar="CMD",
    help="What starts a server or gateway on {port}, or what runs a client's tests.",
)
@click.option(
    "--source",
    metavar="URL|PATH",
    help="Where CI installs servegate from, such as git+https://HOST/servegate@TAG. "
    "[default: where this copy came from]",
)
@click.option("--only", type=click.Choice(["plan", "workflow"]), help="Write just this file.")
@click.option("--force", is_flag=True, help="Replace files that exist.")
@click.option(
    "--print-jobs", is_flag=True, help="Write nothing; print the jobs, for a workflow of your own."
)
@click.option(
    "--print-servers", is_flag=True, help="Write nothing; print the plan's servers as JSON."
)
@click.option(
    "--print-matrix", is_flag=True, help="Write nothing; print the plan's releases as shards."
)
@click.option(
    "--base-ref",
    metavar="REF",
    help="With --print-servers: also those that `diff` takes from this commit's plan.",
)
def command(
    kind: str | None,
    own_command: str | None,
    source: str | None,
    only: str | None,
    force: bool,
    print_jobs: bool,
    print_servers: bool,
    print_matrix: bool,
    base_ref: str | None,
) -> None:
    """Write servegate.yaml and a GitHub workflow in which a pull request can turn the gate red.

    What they hold depends on what the repository is: an engine, its plugin, a server, a gateway, a
    client, or a deployment that pins a release.
    """
    if print_jobs + print_servers + print_matrix > 1 or (print_jobs and only):
        raise UsageError("give one of --only, --print-jobs, --print-servers and --print-matrix")
    if base_ref is not None:
        if not print_servers:
            raise UsageError("--base-ref would be ignored without --print-servers")
        click.echo(json.dumps(_servers_against(base_ref)))
        return
    plan = default_plan() or PLAN
    if print_servers or print_matrix:
        click.echo(json.dumps(_matrix(plan, by_server=print_servers)))
        return
    survey = Survey(Path.cwd())
    repository = recognise(survey, kind)
    _check_command(own_command, repository.kind)
    templates = {plan: "servegate.yaml"} if only != "workflow" else {}
    # GitHub reads workflows only at the root, and starts their steps there.
    root = repository_root(Path()) or Path.cwd()
    folder = Path.cwd().relative_to(root) if Path.cwd().is_relative_to(root) else Path()
    workflow = Path(*[".."] * len(folder.parts), WORKFLOW)
    if only != "plan":
        templates[workflow] = "workflow.yml"
    if not (force or print_jobs):
        _refuse_replacing(list(templates))
    known = facts(survey, repository, own_command, plan)
    known["source"] = install_source(source, root) if only != "plan" else None
    say(_choice(repository, plan), err=print_jobs)
    if print_jobs:
        _print_jobs(working_in(folder, render("jobs.yml", prefix="servegate-", **known)), plan)
        return
    texts = {path: render(name, prefix="", **known) for path, name in templates.items()}
    if workflow in texts:
        texts[workflow] = working_in(folder, texts[workflow])
    for path, text in texts.items():
        write_atomic(path, text.encode())
        say(f"wrote {path}")
    if repository.kind == "deployment" and repository.services and plan in texts:
        _say_flags(plan)
    say(_to_fill_in({str(path): text for path, text in texts.items()}))
    say(f"Next: {_next_step(repository.kind)}")


def _check_command(text: str | None, kind: str) -> None:
    if text is None:
        return
    if kind in ("engine", "plugin", "deployment"):
        raise UsageError(f"--command would be ignored for this {kind}; --kind chooses another kind")
    if kind != "client" and "{port}" not in text:
        raise UsageError("--command needs {port}, where servegate puts the port to listen on")
    if not text.strip():
        raise UsageError("--command is empty; is a shell variable unset?")


def _refuse_replacing(paths: list[Path]) -> None:
    if taken := [str(path) for path in paths if path.exists() or path.is_symlink()]:
        raise UsageError(
            f"nothing was written, since this would replace {' and '.join(taken)}: "
            "pass --force to do so, or --only to write one file"
        )


def _choice(repository: Repository, plan: Path) -> str:
    red = _RED_WHEN[repository.kind].format(
        engine=repository.engine,
        pinned_in=repository.pinned_in or plan,
        flags_in=repository.services[0].file if repository.services else plan,
    )
    lines = [
        f"Chose {repository.kind}, since {repository.reason}. --kind chooses another.",
        f"A pull request turns the gate red when {red}.",
    ]
    if others := repository.also_pinned_in:
        lines.append(f"Each of these pins needs a server of its own in {plan}: {', '.join(others)}")
    return "\n".join(lines)


def _say_flags(plan: Path) -> None:
    from servegate._run.resolve.deployment import fitted
    from servegate._run.resolve.plans import read_plan

    for name, spec in read_plan(plan).servers.items():
        say(f"The flags and variables of {name}:")
        for flag in resolved(fitted(spec)).deployed:
            say(f"  {flag.name}: {flag.fate_in_words}")


def _print_jobs(jobs: str, plan: Path) -> None:
    click.echo(jobs, nl=False)
    say("Put these under `jobs:`. servegate-nightly needs a `schedule` trigger.", err=True)
    if not plan.exists():
        say("They need a plan: servegate init --only plan", err=True)
    say(_to_fill_in({"the jobs": jobs}), err=True)


def _to_fill_in(texts: dict[str, str]) -> str:
    wrapper = textwrap.TextWrapper(100, "  ", "    ", break_on_hyphens=False)
    lines = [
        wrapper.fill(f"{name}:{number}: {what}")
        for name, text in texts.items()
        for number, what in blanks(text)
    ]
    return "\n".join(["Fill in:", *lines]) if lines else "There is nothing to fill in."


def _next_step(kind: str) -> str:
    if kind == "client":
        return "servegate up -- YOUR TESTS"
    return "servegate run --check-only, then servegate diff --base-ref HEAD"


def _servers_against(ref: str) -> list[str]:
    """A workflow makes a job of each, so a server that a change drops must stay in the list."""
    from servegate._run.resolve.commits import against_commit
    from servegate._run.resolve.options import Options

    with against_commit(None, Options(), ref, []) as plan:
        return list(dict.fromkeys(server.name for server in plan.servers))


def _matrix(plan: Path, *, by_server: bool) -> list[str] | list[dict[str, str]]:
    from servegate._run.resolve.matrix import matrix
    from servegate._run.resolve.options import Options
    from servegate._run.resolve.plans import resolve_plan

    slots = matrix(resolve_plan(plan, Options()).plan, Options())
    # A slot with nothing to run is only a reference, and starts in the job that needs it.
    scopes = [slot.scope for slot in slots if slot.work or slot.for_checks]
    if by_server:
        return list(dict.fromkeys(str(scope.server) for scope in scopes))
    return [
        {"name": scope.label, "shard": f"{number}/{len(scopes)}"}
        for number, scope in enumerate(scopes, start=1)
    ]
