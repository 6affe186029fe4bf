"""Changing a server that servegate started: its adapters, its caches, its weights and its end."""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from servegate._checks.outcomes import NotSupported, unanswered
from servegate._checks.probe import Probe
from servegate._engines.settings import Companion, Control
from servegate._models.parrot.script import LOGPROBS_FILE
from servegate._records.exchange import Exchange
from servegate._records.request import RawRequest, Request
from servegate._traffic.client.client import Client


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
    return server.send(RawRequest(control.path, body), f"the request to {what}")


def use_control(server: Probe, control: Control | None, what: str, **values: object) -> None:
    """`try_control`, where only a route that this release lacks is no failure."""
    reply = try_control(server, control, what, **values)
    if reply.status in (405, 501) or (reply.status == 404 and not values):
        raise NotSupported(f"this release has no route to {what}", reply)
    if not reply.ok:
        raise unanswered(f"the request to {what}", reply)


def send_with_header(server: Probe, request: Request, name: str, value: str) -> Exchange:
    target = replace(server.client.target, headers=server.client.target.headers | {name: value})
    return Client(target, record=server.client.record, watch=server.client.watch).send(request)


@contextmanager
def in_flight(server: Probe, request: Request) -> Iterator[Future[Exchange]]:
    """Send a request, and go on while it waits."""
    with ThreadPoolExecutor(1) as thread:
        yield thread.submit(server.client.send, request)


def terminated_during(
    server: Probe, requests: Sequence[Request], are_running: Callable[[], bool], timeout: float
) -> tuple[list[Exchange], bool]:
    """Send the server SIGTERM once the requests run, and start it again afterwards.

    Gives their replies, and whether the server then exited. Each may take `timeout` seconds.
    """
    live, process = server.live, server.live.process
    assert process

    def record(exchange: Exchange, body: bytes) -> None:
        exchange.fixture = "terminated_during"
        server._state.record_unjudged(exchange, body)

    client = Client(replace(live.target, timeout=timeout), record=record, waits_for=())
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
