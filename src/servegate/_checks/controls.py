"""Changing a server that servegate started: its adapters, its caches, its weights and its end."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from servegate._checks.outcomes import NotSupported, unanswered
from servegate._checks.probe import Probe, unreachable
from servegate._engines.settings import Companion, Control
from servegate._models.parrot.script import LOGPROBS_FILE
from servegate._records.exchange import Exchange
from servegate._records.request import RawRequest, Request
from servegate._traffic.client.client import Client

# A server that uses less CPU time than this in so long is not going to answer.
_WORK_S, _IDLE_S = 0.25, 8


def companion_of(server: Probe, name: Companion) -> Path:
    """Where one of the `files` of the server's settings is."""
    return server.live.config.companions[name]


def dice_under_adapters(server: Probe) -> dict[str, dict[str, float]]:
    """The logprob of each face of the dice, by the name of each of the parrot's adapters."""
    file = companion_of(server, "adapters") / LOGPROBS_FILE
    return msgspec.json.decode(file.read_bytes(), type=dict[str, dict[str, float]])


def try_control(server: Probe, control: Control | None, what: str, **values: object) -> Exchange:
    """Send it, and give whatever reply comes. `n/a` if the engine has no way to do `what`."""
    if control is None:
        raise NotSupported(f"{server.engine.name} has no route to {what}")

    def filled(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: filled(one) for key, one in value.items()}
        return value.format_map(values) if isinstance(value, str) else value

    body = json.dumps(filled(dict(control.body))).encode()
    key = server.engine.controls.admin_key or server.client.target.api_key
    reply = _client_with(server, api_key=key).send(RawRequest(control.path, body))
    if unreachable(reply):
        raise unanswered(f"the request to {what}", reply)
    return reply


def use_control(server: Probe, control: Control | None, what: str, **values: object) -> None:
    """`try_control`, where only a route that this release lacks is no failure."""
    reply = try_control(server, control, what, **values)
    if reply.status in (405, 501) or (reply.status == 404 and not values):
        raise NotSupported(f"this release has no route to {what}", reply)
    if not reply.ok:
        raise unanswered(f"the request to {what}", reply)


def send_with_header(server: Probe, request: Request, name: str, value: str) -> Exchange:
    """Send a request with one more header, and give whatever reply comes."""
    return _client_with(server, headers=server.client.target.headers | {name: value}).send(request)


def _client_with(server: Probe, **changes: Any) -> Client:
    client = server.client
    return Client(replace(client.target, **changes), record=client.record, watch=client.watch)


@contextmanager
def in_flight(server: Probe, request: Request) -> Iterator[Future[Exchange]]:
    """Send a request, and go on while it waits."""
    with ThreadPoolExecutor(1) as thread:
        yield thread.submit(server.client.send, request)


def terminated_during(
    server: Probe, requests: Sequence[Request], are_running: Callable[[], bool], timeout: float
) -> tuple[list[Exchange], bool]:
    """Send the server SIGTERM once the requests run, and start it again afterwards.

    Gives their replies, and whether the server then exited. Each may take `timeout` seconds. A
    request is given up sooner if the server does no work at all.
    """
    live, process = server.live, server.live.process
    assert process

    def record(exchange: Exchange, body: bytes) -> None:
        exchange.fixture = "terminated_during"
        server._state.record_unjudged(exchange, body)

    worked = time.monotonic(), process.cpu_seconds()

    def watch() -> str | None:
        nonlocal worked
        if abs((used := process.cpu_seconds()) - worked[1]) > _WORK_S:
            worked = time.monotonic(), used
        return "no reply, from an idle server" if time.monotonic() - worked[0] > _IDLE_S else None

    client = Client(replace(live.target, timeout=timeout), record=record, watch=watch, waits_for=())
    with ThreadPoolExecutor(1) as thread:
        sent = thread.submit(client.send_all, requests, concurrency=len(requests))
        while not (sent.done() or are_running()):
            pass
        process.terminate()
        replies = sent.result()
    has_exited = process.ended(timeout)
    live.restart()
    server._state.restarted()
    return replies, has_exited
