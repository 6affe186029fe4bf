"""Ready means that a real completion, transcription or embedding came back."""

import re
import socket
import time
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from msgspec.structs import replace

from servegate._apis.pooling import pooling_routes
from servegate._engines.profile import Engine
from servegate._models.model import has_own_family, model_of
from servegate._plan.servers import Server
from servegate._records.errors import RunnerError, ServerError
from servegate._records.events import Emit, Progress
from servegate._records.exchange import Exchange
from servegate._records.request import Message, Request
from servegate._servers.detect import MODELS, get_page
from servegate._system.processes import faults
from servegate._system.processes.process import Process, run_tool
from servegate._system.text import printable, shorten
from servegate._traffic.client.client import Client, Reply
from servegate._traffic.client.target import Target, base_url

_NO_CHAT = (400, 404, 405, 422, 501)
_PAUSE_SECONDS = 0.1
# While a server starts, 503 means that it is loading, which has a budget of its own.
_RATE_LIMITED = (429,)
# A program that is up within moments is looked for more often than that.
_FIRST_PAUSES = (0.01, 0.02, 0.03, 0.04, 0.05)
IDLE_SECONDS = 5.0
_SILENT_SECONDS = 120.0
_WARMING_SECONDS = 60.0
_DIAL_SECONDS = 2.0
_ABSENT = re.compile(r"(?i)not (found|exist|serve|load|avail)|unknown|no such|invalid|required")
_TLS_ADVICE = "Check the URL's scheme, `ca_file` and `client_cert`."


def ready_request(spec: Server) -> Request:
    """The smallest request that makes the model run."""
    if model_of(spec).pools:
        turn = Message("user", ("Hello.",))
        return Request(messages=(turn,), max_tokens=None, api="embedding", stream=False)
    if spec.modalities == ["transcription"]:
        from servegate._traffic.media.audio import spoken_number

        return Request(
            messages=(Message("user", (spoken_number("7"),)),),
            max_tokens=8,
            api="transcription",
            stream=False,
            allow_empty=True,
        )
    return Request(messages=(Message("user", ("Say hello.",)),), max_tokens=4, allow_empty=True)


def ask_ready(
    client: Client, spec: Server, timeout: float | None = None, *, ignore_eos: bool = False
) -> Exchange:
    """Send the ready request. A model with no chat template may answer it as a completion."""
    if (modality := model_of(spec).pools) and "embedding" not in spec.modalities:
        raw = pooling_routes(modality)[0].request(client.target.model, "Hello.", ["Hello."])
        return client.send(raw, timeout=timeout)
    request = replace(ready_request(spec), ignore_eos=ignore_eos)
    exchange = client.send(request, timeout=timeout)
    # In a template such as Harmony, a parser may refuse what a parrot says with no script.
    is_unparsed = exchange.error_kind in ("http", "server") and has_own_family(spec)
    if request.api == "chat" and (exchange.status in _NO_CHAT or is_unparsed):
        plain = client.send(replace(request, api="completion"), timeout=timeout)
        return plain if plain.ok else exchange
    return exchange


def reach(client: Client) -> Reply:
    """The list of models of a server that should be running already."""
    for _ in range(5):
        reply = get_page(client, MODELS)
        if reply.error_kind not in ("connect", "client"):
            return reply
        trouble = _dial(client.target.url)
        # A server that is about to listen refuses, and may have begun to since.
        if trouble and not isinstance(trouble, ConnectionRefusedError):
            break
        time.sleep(_PAUSE_SECONDS)
    raise _unreachable(reply.error or "", client.target.url, trouble)


class Startup:
    """Waits for a process of ours, within its start budget and no longer than it lives."""

    def __init__(self, process: Process, budget: float, emit: Emit, *, contained: bool) -> None:
        self._process, self._budget, self._emit = process, budget, emit
        self._contained = contained
        self._deadline = time.monotonic() + budget
        self._worked = (time.monotonic(), 0.0)

    def watch(self) -> str | None:
        self._emit(Progress(detail=shorten(self._process.tail(1), 100)))
        if self._process.death():
            return "the server died"
        return "no reply came" if time.monotonic() > self._deadline or self._stalled() else None

    def _stalled(self) -> bool:
        """Whether the server has warned of a known fault, and has since shown no sign of work."""
        if not self._process.stall():
            return False
        now, used = time.monotonic(), self._process.cpu_seconds()
        # A container's processes are out of our sight, so only its silence counts.
        if self._contained or abs(used - self._worked[1]) > 0.2:
            self._worked = (now, used)
        silent = self._process.silent_seconds()
        return silent > _SILENT_SECONDS or min(silent, now - self._worked[0]) > IDLE_SECONDS

    def listening(self, client: Client, page: str = MODELS) -> Reply:
        """The page, once the server has stopped refusing and loading."""
        client, pauses = _while_starting(client), iter(_FIRST_PAUSES)
        while (reply := get_page(client, page)).status in (None, 503):
            self._pause(reply.error or "it answers HTTP 503", next(pauses, _PAUSE_SECONDS))
        return reply

    def load_model(
        self, client: Client, command: list[str], env: Mapping[str, str], log: Path
    ) -> None:
        """Run the command that gives a server its model."""
        self.listening(client)
        ok, lines = run_tool(command, env, log, self._emit)
        if not ok:
            said = shorten(printable(lines[-1]).rpartition("Error: ")[2], 300)
            advice = faults.summary(lines, self._process.setup)[2]
            kind = RunnerError if advice else ServerError
            message = f"the server did not take the model: {said}. {advice or ''}"
            raise self._process.death() or kind(message.rstrip(), self._process.tail())

    def first_reply(self, client: Client, spec: Server, *, ignore_eos: bool = False) -> Exchange:
        # An engine may load or compile its model on the first request.
        timeout = None if spec.command else self._budget
        client, logged = _while_starting(client), len(self._process.lines())
        while not (exchange := ask_ready(client, spec, timeout, ignore_eos=ignore_eos)).ok:
            loading = exchange.status == 503 or exchange.error_kind in ("connect", "cancelled")
            self._pause(exchange.error or "", _PAUSE_SECONDS if loading else 1.0)
            if exchange.error_kind == "timeout" and (stall := self._process.stall()):
                raise stall
            if not loading:
                self._blame_the_runner(exchange, self._process.lines()[logged:])
                break
        return exchange

    def _blame_the_runner(self, failed: Exchange, logged: list[str]) -> None:
        """An engine that loads its model late finds only then what the machine lacks."""
        for lines in (logged, [failed.error or ""]):
            root, _, advice = faults.summary(lines, self._process.setup)
            if advice:
                message = f"the first request failed: {root.rstrip('.')}. {advice}"
                raise RunnerError(message, self._process.tail())

    def _pause(self, why: str, seconds: float = _PAUSE_SECONDS) -> None:
        self.watch()
        if death := self._process.death(seconds):
            raise death
        expired = time.monotonic() > self._deadline
        if (stall := self._process.stall()) and (expired or self._stalled()):
            raise stall
        if expired:
            root, _, advice = faults.summary(self._process.lines(), self._process.setup)
            late = f"the server was not ready within {self._budget:g} s (start_timeout): {why}"
            if advice:
                raise RunnerError(f"{late}. It logged: {root}. {advice}", self._process.tail())
            raise ServerError(late, self._process.tail())


def _while_starting(client: Client) -> Client:
    return Client(client.target, record=client.record, watch=client.watch, waits_for=_RATE_LIMITED)


def wait_until_warm(client: Client, engine: Engine, startup: Startup | None) -> None:
    """An engine's own warm-up would otherwise be counted as our traffic."""
    if engine.warming_page is None:
        return
    if startup:
        startup.listening(client, engine.warming_page)
        return
    client, deadline = _while_starting(client), time.monotonic() + _WARMING_SECONDS
    while get_page(client, engine.warming_page).status == 503 and time.monotonic() < deadline:
        time.sleep(_PAUSE_SECONDS)


def refuse_misdirected(exchange: Exchange, target: Target, spec: Server, listed: list[str]) -> None:
    """Raise if the first request failed because of how we reach the server, not what it does."""
    status, said = exchange.status or 0, (exchange.error or "").rstrip(".")
    if exchange.error_kind in ("connect", "client"):
        raise _unreachable(said, target.url, _dial(target.url))
    # With TLS 1.3, a server refuses a client's certificate only after the handshake.
    if not status and "CERTIFICATE" in said:
        raise RunnerError(f"{said}. {_TLS_ADVICE}")
    unknown_model = target.model not in listed and _says_no_such_model(said, target.model)
    if exchange.error_kind == "busy":
        advice = "Raise its limits, or try again when it is less busy."
    elif status in (401, 403, 407):
        advice = (
            f"Check the key in {spec.api_key_env}."
            if spec.api_key_env
            else "Put the key in an environment variable, and name that in `api_key_env`."
        )
    elif 300 <= status < 400:
        advice = "Redirects are not followed: give the server's final URL."
    elif status in (400, 404, 422) and unknown_model:
        has = f", of which it lists {shorten(', '.join(listed), 300)}" if listed else ""
        advice = f"Name one of its models with --model{has}."
    elif status in (404, 405) and not listed and not spec.managed:
        advice = "Check the URL: it should be what comes before /v1."
    else:
        return
    url = base_url(target.url)
    raise RunnerError(f"{url} refused a request for the model '{target.model}': {said}. {advice}")


def _says_no_such_model(said: str, model: str) -> bool:
    """The model's own name, which the server may quote, says nothing."""
    rest = re.sub(rf"(?<!\w){re.escape(model)}(?!\w)", "", said)
    return "pinned to" in rest or ("model" in said.lower() and bool(_ABSENT.search(rest)))


def _dial(url: str) -> OSError | None:
    """Why not even a bare connection can be made to this server, if none can."""
    parts = urlsplit(base_url(url))
    port = parts.port or (443 if parts.scheme == "https" else 80)
    try:
        socket.create_connection((parts.hostname, port), _DIAL_SECONDS).close()
    except OSError as error:
        return error
    return None


def _unreachable(error: str, url: str, trouble: OSError | None) -> RunnerError:
    """Where a bare connection gives no `trouble`, it is the handshake that fails."""
    if trouble is None and urlsplit(base_url(url)).scheme == "https":
        return RunnerError(f"{error}. {_TLS_ADVICE}")
    return RunnerError(f"{error}. Check the URL, and that the server is running.")
