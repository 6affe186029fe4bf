"""`servegate kube render` and `servegate kube run`, and the command that their pods run."""

import os
import re
import sys
import tempfile
import threading
import time
import uuid
from dataclasses import replace as change
from pathlib import Path
from typing import Any

import click
import yaml
from msgspec.structs import replace

from servegate._cli import options as flags
from servegate._cli.console import conclude, progress, say, show
from servegate._engines.openai import OPENAI
from servegate._plan.kube import Kube
from servegate._records.errors import UsageError
from servegate._records.finding import exit_code
from servegate._run.kube import parcel
from servegate._run.kube.bundle import PLAN_FILE
from servegate._run.kube.kubectl import Kubectl
from servegate._run.kube.manifests import DEFAULT_IMAGE
from servegate._run.kube.run import render, run_on_cluster
from servegate._run.resolve.options import Options
from servegate._run.resolve.plans import Resolved, resolve_plan
from servegate._run.resolve.reproduce import flag_words
from servegate._run.runner.run import execute
from servegate._system.text import for_terminal
from servegate._traffic.client.client import Client
from servegate._traffic.client.target import Target

_SETTINGS = ("image", "namespace", "secret", "deadline")
# A follower of the log must keep up with its rotation, which comes every 10 MiB by default.
_UNPACED_LINES = 1000
_LINE_PAUSE_S = 0.002


def _name(ctx: click.Context, param: click.Parameter, value: str | None) -> str | None:
    longest = 30 if param.name == "name" else 63
    if value is not None and not re.fullmatch(
        rf"(?=.{{1,{longest}}}$)[a-z]([a-z0-9.-]*[a-z0-9])?", value
    ):
        raise click.BadParameter(f"use up to {longest} lower-case letters, digits and hyphens")
    return value


_cluster_options = flags.group(
    flags.plan_argument,
    flags.server_options,
    flags.selection_options,
    click.option(
        "--image", metavar="IMAGE", help="The servegate image, built from the Dockerfile."
    ),
    click.option("--namespace", "-n", metavar="NAME", callback=_name, help="Where the objects go."),
    click.option("--secret", metavar="NAME", callback=_name, help="The Secret that holds tokens."),
    click.option("--deadline", type=click.IntRange(min=1), help="Seconds that the Job may take."),
    click.option(
        "--pods", type=click.IntRange(1, 1000), default=1, help="Spread the load this far."
    ),
)


@click.group()
def command() -> None:
    """Run a plan on Kubernetes."""


def _resolve(plan: Path | None, given: dict[str, Any]) -> tuple[Resolved, Options, Kube]:
    options = flags.to_options(given)
    resolved = resolve_plan(plan, options, remote=True)
    settings = {key: given[key] for key in _SETTINGS if given[key] is not None}
    kube = replace(resolved.plan.kube or Kube(), **settings)
    if kube.image is None:
        say(f"note: no --image or kube.image is given, so the Job uses {DEFAULT_IMAGE}", err=True)
    repeated = flag_words(settings | {"pods": given["pods"] if given["pods"] > 1 else None})
    argv = ["servegate", "kube", *resolved.argv[1:], *repeated]
    return change(resolved, argv=argv), options, kube


@command.command("render")
@_cluster_options
@click.option("--name", default="servegate", callback=_name, help="The name of the objects.")
def render_command(plan: Path | None, name: str, **given: Any) -> None:
    """Print the ConfigMap and the Job, and any server's Deployment and Service."""
    resolved, options, kube = _resolve(plan, given)
    rendered = render(resolved, options, kube, name, given["pods"], collected=False)
    click.echo(
        yaml.dump_all([*rendered.objects, rendered.job()], None, _Dumper, sort_keys=False), nl=False
    )


class _Dumper(yaml.SafeDumper):
    """Shows the plan as a block, and quotes what Kubernetes' YAML would not take for text."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def text(self, text: str) -> yaml.Node:
        ambiguous = re.fullmatch(r"[yYnN]|[-+]?[\d.][\w.+-]*", text)
        style = "|" if "\n" in text and for_terminal(text) == text else '"' if ambiguous else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.text)


@command.command("run")
@_cluster_options
@click.option(
    "--kubeconfig",
    "kubeconfigs",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The cluster to use. With several, each runs in turn, into a folder of its own.",
)
@click.option("--context", metavar="NAME", help="The kubeconfig's context to use.")
@flags.baseline_option
@flags.result_options
def run_command(
    plan: Path | None,
    kubeconfigs: tuple[Path, ...],
    context: str | None,
    strict: bool,
    **given: Any,
) -> None:
    """Run the plan as a Job, bring its results back, and delete what was created."""
    resolved, options, kube = _resolve(plan, given)
    statuses = []
    for number, kubeconfig in enumerate(kubeconfigs or [None], start=1):
        out = options.out
        if kubeconfig and len(kubeconfigs) > 1:
            say(f"Cluster {number} of {len(kubeconfigs)}: {kubeconfig}")
            out /= f"{number}-{kubeconfig.stem}"
        name = f"servegate-{uuid.uuid4().hex[:8]}"
        argv = resolved.argv + flag_words({"kubeconfig": kubeconfig, "context": context})
        again = change(resolved, argv=argv)
        rendered = render(again, options, kube, name, given["pods"], collected=True)
        kubectl = Kubectl(kubeconfig, context, kube.namespace)
        with progress() as emit:
            run = run_on_cluster(replace(options, out=out), rendered, kubectl, emit)
        if run.interrupted:
            conclude(run, out, strict)
        show(run, out)
        statuses.append(exit_code(run.verdict, strict=strict))
    sys.exit(1 if 1 in statuses else max(statuses))


@command.command("pod", hidden=True)
@click.option("--server", "servers", multiple=True)
@click.option("--pods", type=int, default=1)
@click.option("--start-at", type=float)
@click.option("--salt", type=int)
@click.option("--wait-for", multiple=True)
@click.option("--wait-timeout", type=float, default=600)
def pod_command(pods: int, wait_for: tuple[str, ...], wait_timeout: float, **given: Any) -> None:
    """Run this pod's share of the plan in the current folder, and print the results as parcels."""
    index = os.environ.get("JOB_COMPLETION_INDEX", "0" if pods == 1 else "")
    if not index.isdecimal():
        raise UsageError("several pods need an Indexed Job, which sets JOB_COMPLETION_INDEX")
    if pods > 1:
        threading.Thread(target=_tell_the_time, daemon=True).start()
    for url in wait_for:
        _wait_for(url, time.monotonic() + wait_timeout)
    with tempfile.TemporaryDirectory() as out:
        options = flags.to_options(given | {"part": (int(index), pods), "out": Path(out)})
        with progress() as emit:
            run = execute(resolve_plan(Path(PLAN_FILE), options), options, emit)
        say(f"verdict: {run.verdict}")
        for number, line in enumerate(parcel.pack(Path(out))):
            _print(line)
            time.sleep(_LINE_PAUSE_S if number > _UNPACED_LINES else 0)
    sys.exit(exit_code(run.verdict))


def _print(line: str) -> None:
    """One write for each line, so that another thread's cannot land inside it."""
    os.write(sys.stdout.fileno(), f"{line}\n".encode())


def _tell_the_time() -> None:
    # The reader arrives late and then gets old lines at once, so fresh ones must keep coming.
    for _ in range(600):
        _print(parcel.clock_line())
        time.sleep(0.25)


def _wait_for(url: str, deadline: float) -> None:
    """Wait while a deployed server refuses or loads. The run reports one that never gets ready."""
    client = Client(Target(url=url, model="", engine=OPENAI), waits_for=())
    while client.get("/v1/models").status in (None, 503) and time.monotonic() < deadline:
        time.sleep(1)
