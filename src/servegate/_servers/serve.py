"""Start a plan's server, or attach to it, and hold it while it answers."""

import dataclasses
import itertools
import re
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from servegate._engines.profile import Engine
from servegate._engines.table import DEFAULT_ENGINE, engine_named
from servegate._models.files import cached_commit
from servegate._models.model import model_of
from servegate._plan.servers import Server, resolved
from servegate._records.errors import (
    RunnerError,
    ServegateError,
    ServerError,
    UnavailableError,
    UsageError,
)
from servegate._records.events import Emit, Note, Step, silent
from servegate._records.exchange import Exchange
from servegate._records.finding import Scope
from servegate._records.run import ServerResult
from servegate._servers.command import backends_of
from servegate._servers.configure import chosen_port, plan_config
from servegate._servers.containers import NoImageError
from servegate._servers.detect import (
    MODELS,
    detect_engine,
    detect_settings,
    listed_models,
    read_value,
)
from servegate._servers.earlier import FIRST_START, EarlierStarts
from servegate._servers.engine_settings import too_new_a_setting
from servegate._servers.live import LiveServer, target_for
from servegate._servers.portable import as_this_machine_installs
from servegate._servers.ports import LOOPBACK, claim_port
from servegate._servers.ready import (
    Startup,
    ask_ready,
    reach,
    ready_request,
    refuse_misdirected,
    wait_until_warm,
)
from servegate._servers.releases import choose_launcher, without_image
from servegate._servers.secrets import remember_secrets
from servegate._servers.workspace import Workspace
from servegate._system.processes.process import Process
from servegate._system.secrets import redact, shown
from servegate._system.text import shorten
from servegate._traffic.client.client import Client, Reply
from servegate._traffic.client.target import Target, base_url

if TYPE_CHECKING:
    from servegate._servers.launch.launcher import Launcher
    from servegate._servers.lines import Lines

# Called with the model's files, if they are here, once all is prepared. It may delay the start.
Admit = Callable[[Path | None], None]


@contextmanager
def serve(
    scope: Scope,
    spec: Server,
    *,
    logs: Path,
    timeout: float,
    emit: Emit = silent,
    port: int | None = None,
    earlier: EarlierStarts = FIRST_START,
    admit: Admit | None = None,
    workspace: Workspace | None = None,
) -> Iterator[LiveServer]:
    """Raises ServerError or RunnerError. A first request that merely fails is `unready`."""
    remember_secrets(spec)
    workspace = workspace or Workspace()
    if spec.url:
        emit(Step(scope, f"connecting to {base_url(spec.url)}", "starting"))
        live = _new_server(scope, spec, base_url(spec.url), timeout, workspace)
        _connect(live, None)
        yield live
        return
    # Attaching to a URL needs none of the installer, and `bench` must start fast.
    from servegate._servers.launch.launcher import LaunchRequest
    from servegate._servers.launch.launchers import prepare

    config = plan_config(spec)
    if spec.command is None:
        spec = replace(spec, engine=spec.engine or DEFAULT_ENGINE)
        spec = as_this_machine_installs(spec, scope.release)
        port = chosen_port(config) or port
        if why := too_new_a_setting(spec, scope.release):
            raise UnavailableError(f"this engine cannot run it: {why}")
    name = choose_launcher(spec, scope.release, workspace)
    with ExitStack() as stack:
        lines, hooks = _line_hooks(spec, earlier, stack)
        request = LaunchRequest(
            scope=scope,
            spec=spec,
            config=config,
            revision=spec.revision,
            port=claim_port(port),
            log=unused_log(logs, scope),
            stack=stack,
            emit=emit,
            workspace=workspace,
            earlier=earlier,
            hooks=hooks,
        )
        try:
            launcher, config = prepare(name, request)
        except NoImageError as error:
            if not (other := without_image(spec)):
                raise
            emit(Note(f"{scope.label} is installed in place of its image: {error.reason}"))
            launcher, config = prepare(name := other, request)
        if admit:
            local = Path(str(launcher.request.spec.model)).expanduser()
            admit(launcher.model_folder or (local if local.exists() else None))
        live = _new_server(scope, spec, f"http://{LOOPBACK}:{request.port}", timeout, workspace)
        live.config, live.result = config, replace(live.result, launcher=name)
        live.lines = lines
        _start(live, launcher)
        yield live


def _line_hooks(
    spec: Server, earlier: EarlierStarts, stack: ExitStack
) -> "tuple[Lines | None, dict[str, Any]]":
    if not (earlier.records_lines or (earlier.changed_lines and spec.source)):
        return None, {}
    from servegate._servers.hooking import bytecode_folder
    from servegate._servers.lines import recording_lines

    lines = (
        stack.enter_context(recording_lines()) if earlier.records_lines else earlier.changed_lines
    )
    launch = engine_named(spec.engine or "openai").launch
    assert lines
    packages = [launch.package.name] if launch and launch.package and not spec.command else []
    job = {"folder": lines.folder, "packages": packages, "only": lines.only}
    return lines, {"lines": job, "bytecode": stack.enter_context(bytecode_folder())}


def _start(live: LiveServer, launcher: "Launcher") -> None:
    """Start the server until it answers, and leave it able to start again."""
    from servegate._servers.forks import CannotForkError
    from servegate._servers.launch.miniature import blaming_the_miniature

    request, spec = launcher.request, live.spec
    contained = live.result.launcher == "container"
    running = request.stack.enter_context(ExitStack())

    def launch(may_fork: bool) -> None:
        """Only a plain start may fail."""
        if may_fork and (fork := launcher.fork(live.config)):
            try:
                run(fork)
                if not live.unready:
                    live.result = replace(live.result, forked=True)
                    return
                why = f"its fork failed the first request: {live.unready.error}"
            except (CannotForkError, ServerError, RunnerError) as error:
                if isinstance(error, ServerError if live.is_trial else UnavailableError):
                    raise
                why = str(error)
            request.emit(Note(f"{request.scope.label} is started plainly, since {why}"))
        try:
            run(launcher.start(live.config))
        finally:
            launcher.start_ended()

    def run(starting: AbstractContextManager[Process]) -> None:
        running.close()
        live.unready = None
        live.process = running.enter_context(starting)
        startup = Startup(live.process, spec.start_timeout, request.emit, contained=contained)
        if load := launcher.load_command(live.config):
            startup.load_model(Client(live.target), load.argv, load.environ, request.setup_log)
        try:
            _connect(live, startup)
        except (ServerError, RunnerError) as error:
            raise _unless_lacking(live, error) from None

    def relaunch(plain: bool) -> None:
        launch(request.earlier.may_fork and not plain)
        if live.unready:
            raise ServerError(f"its first completion failed: {live.unready.error}")

    live.target = replace(live.target, model=launcher.model_name or live.target.model)
    live.python, live.model_folder = launcher.python, launcher.model_folder
    live.relaunch = relaunch
    # The server's own log begins with its process.
    logs = [request.log, *filter(Path.exists, [request.setup_log])]
    live.result = replace(
        live.result,
        revision=launcher.revision or request.revision,
        version=launcher.version,
        image_digest=launcher.image_digest,
        args=[redact(argument) for argument in live.config.args],
        env=shown(live.config.env, spec.secrets),
        dependencies=launcher.dependencies,
        stood_in=launcher.stood_in,
        logs=[f"{path.parent.name}/{path.name}" for path in logs],
    )
    request.emit(Step(request.scope, "starting", "starting"))
    began = time.monotonic()
    with blaming_the_miniature(live, launcher.model_advice):
        launch(request.earlier.may_fork)
    if not live.result.forked:
        live.result = replace(live.result, start_s=round(time.monotonic() - began, 2))
    if contained and request.spec.model == spec.model:
        # The engine fetched the model itself, into the hub cache that we mounted.
        live.result = replace(live.result, revision=cached_commit(spec.model or "", spec.revision))
    # Peak memory can be read only from a living process, so read it once before any crash.
    live.describe()


def _unless_lacking(live: LiveServer, error: ServegateError) -> ServegateError:
    """The failure of a start, or the word that the engine has no such parser or setting."""
    engine, spec = live.target.engine, resolved(live.spec)
    may_lack = engine.parsers.lacks and (live.is_trial or spec.is_optional)
    log = live.process.whole_output() if live.process and may_lack else ""
    if log and (found := re.search(str(engine.parsers.lacks), log)):
        line = log[log.rfind("\n", 0, found.start()) + 1 : found.end()]
        cause = re.sub(r"^.*?[Ee]rror: ['\"]?|[ .(]*(choo?se from|Available).*", "", line)
        return UnavailableError(f"this engine cannot run it: {cause}", found[0])
    pattern = spec.is_of_settings and engine.launch and engine.launch.cannot_run
    # Its log warns of much that it can do without, so only the cause of its end counts.
    if pattern and (found := re.search(pattern, f"{live.root_error()}\n{error}")):
        return UnavailableError(f"this engine cannot run it: {shorten(found[0], 300)}", found[0])
    return error


def _new_server(
    scope: Scope, spec: Server, url: str, timeout: float, workspace: Workspace
) -> LiveServer:
    target = replace(target_for(spec, url, timeout), backends=backends_of(spec, workspace.environ))
    result = ServerResult(
        name=scope.server or "server",
        release=scope.release,
        engine=target.engine.name,
        revision=spec.revision,
        launcher="url",
        url=url,
        settings=[*resolved(spec).switched_on],
        deployed=[*resolved(spec).deployed],
    )
    return LiveServer(target=target, spec=spec, result=result)


def _connect(live: LiveServer, startup: Startup | None) -> None:
    """Learn the engine and the model, get a first reply, and read the version and capacity."""
    spec = live.spec
    client = Client(live.target, watch=startup.watch if startup else None)
    page = startup.listening(client) if startup else reach(client)
    if page.busy:
        raise RunnerError(f"{live.target.url}{MODELS} kept answering HTTP {page.status}")
    listed = listed_models(page)
    if spec.engine is None:
        live.target = replace(live.target, engine=_engine_of(client, page))
    if page.status is not None:
        wait_until_warm(client, live.target.engine, startup)
    if spec.model is None and listed and model_of(spec).built_as != "parrot":
        live.target = replace(live.target, model=listed[0])
        if listed[1:]:
            live.notes.append(
                f"The server lists {len(listed)} models. Using {shorten(listed[0])}; "
                "--model chooses another."
            )
    _first_request(live, startup)
    engine = live.target.engine
    live.result = replace(live.result, engine=engine.name, model=spec.model or live.target.model)
    if live.unready:
        refuse_misdirected(live.unready, live.target, spec, listed)
    if page.status is None:
        return
    live.kv_cache_tokens()
    seen = detect_settings(Client(live.target.engines()[0]), engine)
    live.result = replace(live.result, settings=[*dict.fromkeys([*live.result.settings, *seen])])
    # conda-forge builds with no history, so its llama.cpp cannot tell which release it is.
    reading = None if live.result.launcher == "conda" else engine.version
    if reading and (version := read_value(Client(live.target.engines()[0]), reading)):
        live.result = replace(live.result, version=version)
        release = live.result.release
        if release not in (None, "latest") and str(release) not in version:
            live.notes.append(f"{live.result.scope.label} reports its version as {version}.")


def _engine_of(client: Client, models: Reply) -> Engine:
    """A gateway counts as the engine behind it, if the plan names that."""
    if not client.target.backends:
        return detect_engine(client, models)
    backends = [Client(target) for target in client.target.engines()]
    found = [detect_engine(backend, reach(backend)) for backend in backends]
    if len(names := {engine.name for engine in found}) > 1:
        raise UsageError(f"backends: {' and '.join(sorted(names))} have no metrics in common")
    return found[0]


def _first_request(live: LiveServer, startup: Startup | None) -> None:
    """An unknown server is offered `ignore_eos`, and is sent it from then on if it accepts."""
    spec, engine = live.spec, live.target.engine
    bodies: dict[str, bytes] = {}

    def ask(target: Target, ignore_eos: bool) -> Exchange:
        client = Client(
            target,
            watch=startup.watch if startup else None,
            record=lambda exchange, body: bodies.update({exchange.path: body}),
        )
        if startup:
            return startup.first_reply(client, spec, ignore_eos=ignore_eos)
        return ask_ready(client, spec, ignore_eos=ignore_eos)

    if spec.engine is None and engine.generic and ready_request(spec).api == "chat":
        hopeful = dataclasses.replace(engine, dialect=replace(engine.dialect, ignore_eos=True))
        first = ask(replace(live.target, engine=hopeful), True)
        if first.ok:
            live.target = replace(live.target, engine=hopeful)
        elif first.status in (400, 422):
            first = ask(live.target, False)
    else:
        first = ask(live.target, False)
    if not first.ok:
        live.unready, live.unready_body = first, bodies[first.path]


def unused_log(logs: Path, scope: Scope) -> Path:
    """A server may start more than once in a run, and each start has a log of its own."""
    stem = re.sub(r"[^\w.+-]", "_", "-".join(filter(None, (scope.server, scope.release))))
    names = (f"{stem or 'server'}{f'-{n}' if n > 1 else ''}.log" for n in itertools.count(1))
    return next(logs / name for name in names if not (logs / name).exists())
