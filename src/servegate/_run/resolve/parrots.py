"""Which parrots a run starts, and with what work. Beside other servers, none starts for nothing."""

from typing import TypeVar

from msgspec.structs import replace

from servegate._models.model import model_of
from servegate._plan.cases import Case, Suite
from servegate._plan.plan import Plan
from servegate._plan.servers import Server
from servegate._run.resolve.options import Options

Work = TypeVar("Work", Case, Suite)


def beside_others(servers: dict[str, Server]) -> list[str]:
    """The parrots of a plan that has a main server too: an ordinary one, or a parrot for media."""
    parrots = [name for name, spec in servers.items() if model_of(spec).is_exact]
    if len(parrots) == len(servers):
        main = next((name for name in parrots if model_of(servers[name]).sense), None)
        parrots = [name for name in parrots if name != main]
    return parrots if len(parrots) < len(servers) else []


def checked_parrots(plan: Plan, options: Options) -> list[str]:
    """The parrots that this run starts for their checks."""
    parrots = [name for name, spec in plan.servers.items() if model_of(spec).is_exact]
    return [name for name in parrots if not _why_left_out(plan, name, options)]


def notes_on_parrots(plan: Plan, options: Options) -> list[str]:
    """A note for each parrot that is not started, unless --server has left it out."""
    busy = {name for work in plan.work for name in work.servers}
    return [
        f"the server '{name}' is left out, since {why}"
        for name, spec in plan.servers.items()
        if model_of(spec).is_exact
        and name not in busy
        and not options.servers
        and (why := _why_left_out(plan, name, options))
    ]


def on_chosen_parrots(plan: Plan, works: list[Work], options: Options) -> list[Work]:
    """Where --server names only parrots, the work that --case and --suite name is for them."""
    chosen = [name if name in plan.servers else name.partition("+")[0] for name in options.servers]
    if not chosen or not set(chosen) <= set(beside_others(plan.servers)):
        return works
    return [work if work.servers else replace(work, servers=chosen) for work in works]


def without_replaced_work(plan: Plan, written: Plan, options: Options) -> Plan:
    """Where --parrot replaces a server's model, the plan's work is left out unless it is named."""
    turned = any(
        model_of(spec).is_exact != model_of(written.servers[name]).is_exact
        for name, spec in plan.servers.items()
    )
    named = options.cases or options.suites
    return replace(plan, cases=[], suites=[]) if turned and not named else plan


def _why_left_out(plan: Plan, name: str, options: Options) -> str | None:
    spec = plan.servers[name]
    if not plan.probes:
        return "the checks are off"
    model = model_of(spec)
    if options.servers or (
        len(plan.servers) == 1 if model.sense else name not in beside_others(plan.servers)
    ):
        return None
    if options.names_a_server or options.model:
        return "the options name another server"
    if options.modalities and not {*options.modalities} & {*(model.media or ["text"])}:
        return f"it takes {' and '.join(model.media) or 'text'} alone"
    if (options.cases or options.suites) and not options.checks:
        return "only some cases or suites were asked for"
    if spec.checks or spec.require or model.sense or "parrot" in plan.checks:
        return None
    return None if _beyond_basic(plan.checks or ["all"]) else "no chosen check is meant for it"


def _beyond_basic(asked: list[str]) -> bool:
    from servegate._checks.table import named

    further = [check for check in named(asked) if check.group != "basic"]
    of_others = {"real_model", "media", "media_parrot"}
    return "all" in asked or any(not check.needs & of_others for check in further)
