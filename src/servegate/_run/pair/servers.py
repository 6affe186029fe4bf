"""A vLLM prefill/decode pair: two ordinary servers, held and reported as one."""

import dataclasses
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from servegate._engines.table import ENGINES, engine_named, pairing_of
from servegate._plan.servers import Pair, Role, Server, Variant, resolved
from servegate._records.errors import RunnerError, ServerError, UsageError
from servegate._records.events import Emit, silent
from servegate._records.finding import Scope
from servegate._records.run import ServerResult
from servegate._servers.config import ServerConfig
from servegate._servers.configure import plan_config
from servegate._servers.earlier import FIRST_START, EarlierStarts
from servegate._servers.live import LiveServer
from servegate._servers.ports import claim_port, port_in_use
from servegate._servers.preflight import Observation, preflight
from servegate._servers.secrets import remember_secrets
from servegate._servers.serve import serve
from servegate._servers.validate import validate_server
from servegate._servers.workspace import Workspace
from servegate._traffic.client.target import base_url

_ROLES: tuple[Literal["prefill", "decode"], ...] = ("prefill", "decode")


@dataclasses.dataclass(kw_only=True)
class LivePair(LiveServer):
    """Requests go to the decode server. The pair's life, logs and memory are those of both."""

    prefill: LiveServer
    decode: LiveServer

    def death(self, wait: float = 0.0) -> ServerError | RunnerError | None:
        # A dead prefill can take the decoder with it, so it is named first.
        self.decode.death(0 if self.prefill.death() else wait)
        deaths = ((role, half.death()) for role, half in self.halves.items())
        return next((_in_role(role, death) for role, death in deaths if death), None)

    def stall(self) -> RunnerError | None:
        return self.prefill.stall() or self.decode.stall()

    def root_error(self) -> str:
        return next((half.root_error() for half in self.halves.values() if half.death()), "")

    def restart(self, *, plain: bool = False) -> None:
        """Both halves, since the one that lives on holds the other's old connection."""
        for half in self.halves.values():
            half.restart()

    def log_text(self) -> str:
        return "\n".join(filter(None, (half.log_text() for half in self.halves.values())))

    def log_tail(self, lines: int = 40) -> str:
        tails = {role: half.log_tail(lines // 2) for role, half in self.halves.items()}
        return "\n".join(f"--- {role} ---\n{tail}" for role, tail in tails.items() if tail)

    def describe(self) -> ServerResult:
        both = [half.describe() for half in self.halves.values()]
        return replace(
            self.result,
            start_s=round(sum(half.start_s or 0 for half in both), 2) or None,
            peak_memory_mib=round(sum(half.peak_memory_mib or 0 for half in both), 1) or None,
            logs=[log for half in both for log in half.logs],
        )

    @property
    def halves(self) -> dict[str, LiveServer]:
        return {"prefill": self.prefill, "decode": self.decode}


@contextmanager
def serve_pair(
    scope: Scope,
    spec: Server,
    *,
    logs: Path,
    timeout: float,
    emit: Emit = silent,
    earlier: EarlierStarts = FIRST_START,
    workspace: Workspace | None = None,
) -> Iterator[LiveServer]:
    """The halves start in turn: together on a small machine, each is several times slower."""
    remember_secrets(spec)
    with ExitStack() as stack:
        halves = {}
        for name, role in _roles(spec).items():
            named = Scope(f"{scope.server or 'server'}-{name}", scope.release)
            try:
                half = _half(spec, name, role)
                if spec.managed:
                    half = replace(half, side_channel_port=claim_port(role.side_channel_port))
                halves[name] = stack.enter_context(
                    serve(
                        named,
                        half,
                        logs=logs,
                        timeout=timeout,
                        emit=emit,
                        port=role.port,
                        earlier=earlier,
                        workspace=workspace,
                    )
                )
            except (ServerError, RunnerError) as error:
                raise _in_role(name, error) from None
            if (first := halves[name].unready) is not None:
                first.error = f"the {name} server: {first.error}"
        front = halves.get("decode") or halves["router"]
        failed = next((half for half in halves.values() if half.unready), front)
        whole = dataclasses.replace(
            front,
            spec=spec,
            result=replace(front.result, name=scope.server or "server"),
            unready=failed.unready,
            unready_body=failed.unready_body,
            prefill=halves.get("prefill"),
            notes=[note for half in halves.values() for note in half.notes],
        )
        yield LivePair(**vars(whole), decode=front) if whole.prefill else whole


def _half(spec: Server, name: str, role: Role) -> Server:
    """One half as a plain server. The role's flags and variables win over the server's."""
    if not spec.managed:
        return replace(spec, pair=None, url=role.url)
    return replace(
        resolved(spec),
        pair=None,
        role=name,
        args=[*spec.args, *role.args],
        env=spec.env | role.env,
        gpus=role.gpus,
        container_name=spec.container_name and f"{spec.container_name}-{name}",
    )


def validate_pair(spec: Server, workspace: Workspace | None = None) -> None:
    """Raise UsageError for settings that cannot work or would be ignored."""
    remember_secrets(spec)
    if spec.engine is not None:
        engine_named(spec.engine)
    if problem := next(_problems(spec, spec.pair or Pair()), None):
        raise problem
    for name, role in _roles(spec).items():
        validate_server(_half(spec, name, role), workspace)


def preflight_pair(scope: Scope, spec: Server) -> list[Observation]:
    """What each half needs, and what the two need together."""
    roles = _roles(spec)
    halves = {name: _half(spec, name, role) for name, role in roles.items()}
    found = [seen for half in halves.values() for seen in preflight(scope, half, copies=2)]
    if not spec.managed:
        return found
    for key, port in _ports(spec.pair or Pair()).items():
        taken = port_in_use(port)
        found.append(
            Observation(not taken, f"port {port} ({key}) is {'taken' if taken else 'free'}")
        )
    if spec.command is None and sys.platform != "linux":
        found.append(Observation(False, "NIXL runs on Linux only"))
    shared = sorted(set(roles["prefill"].gpus) & set(roles["decode"].gpus))
    sized = pairing_of(spec.engine).gpu_memory_flags
    if shared and not all(plan_config(half).has(*sized) for half in halves.values()):
        text = f"both halves would fill GPU {shared[0]}: give each a {sized[0]}"
        found.append(Observation(False, text))
    # The halves mostly need the same things, and free memory differs from one look to the next.
    return list({(seen.ok, re.sub(r"^[\d.]+", "", seen.text)): seen for seen in found}.values())


def _roles(spec: Server) -> dict[str, Role]:
    """The servers to start or attach to. A router stands in for a decoder that is not named."""
    pair = spec.pair or Pair()
    roles = {"prefill": pair.prefill, "decode": pair.decode}
    if spec.managed:
        return roles
    known = {name: role for name, role in roles.items() if role.url}
    return known if "decode" in known else known | {"router": Role(url=pair.router)}


def _ports(pair: Pair) -> dict[str, int]:
    return {
        f"pair.{name}.{key}": port
        for name in _ROLES
        for key in ("port", "side_channel_port")
        if (port := getattr(getattr(pair, name), key))
    }


def _problems(spec: Server, pair: Pair) -> Iterator[UsageError]:
    if spec.url is not None:
        yield UsageError("url would be ignored: give a pair's addresses under `pair`", key="url")
    if spec.gpus:
        yield UsageError(
            "gpus would be shared by both halves: give them under pair.prefill and pair.decode",
            key="gpus",
        )
    started = spec.managed and spec.command is None
    able = [name for name, engine in ENGINES.items() if engine.pairing]
    if spec.engine not in able and (started or (spec.engine and not pair.router)):
        yield UsageError(
            f"pair needs {' or '.join(f'`engine: {name}`' for name in able)}", key="pair"
        )
    if "" in (pair.router, pair.prefill.url, pair.decode.url):
        yield UsageError("pair has an empty URL", key="pair")
    yield from _started_problems(spec, pair) if spec.managed else _running_problems(pair)


def _started_problems(spec: Server, pair: Pair) -> Iterator[UsageError]:
    if bool(pair.prefill.gpus) != bool(pair.decode.gpus):
        yield UsageError("pair: give gpus for both prefill and decode, or for neither", key="pair")
    first: dict[int, str] = {}
    for key, port in _ports(pair).items():
        if first.setdefault(port, key) != key:
            yield UsageError(f"{key}: {port} is also {first[port]}", key="pair")
    layers: list[Server | Role | Variant] = [spec, pair.prefill, pair.decode]
    layers += spec.variants.values()
    side_port = pairing_of(spec.engine).port_variable
    for one in layers:
        if side_port in one.env:
            yield UsageError(
                f"env: {side_port} would be ignored: give each half a side_channel_port", key="env"
            )
        if ServerConfig.parse(one.args).has("--port") and spec.command is None:
            yield UsageError(
                "args: in place of --port, give each half of the pair a `port`", key="args"
            )


def _running_problems(pair: Pair) -> Iterator[UsageError]:
    for name in _ROLES:
        role = getattr(pair, name)
        if role != Role(url=role.url):
            yield UsageError(
                f"pair.{name}: a running pair takes only a url; the other keys would be ignored",
                key="pair",
            )
        if not (role.url or pair.router):
            yield UsageError(
                f"pair.{name}.url is missing: name both halves, or a router, or neither", key="pair"
            )
    if pair.router and pair.min_remote_blocks != Pair().min_remote_blocks:
        yield UsageError(
            "pair.min_remote_blocks would be ignored: a router keeps the prefill's reply",
            key="pair",
        )
    urls = [base_url(url) for url in (pair.prefill.url, pair.decode.url, pair.router) if url]
    if len(set(urls)) < len(urls):
        yield UsageError("pair: prefill, decode and router must be different servers", key="pair")


def _in_role(role: str, error: ServerError | RunnerError) -> ServerError | RunnerError:
    return type(error)(f"{role}: {error}", error.log)
