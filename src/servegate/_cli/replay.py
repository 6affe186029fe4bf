"""`servegate replay`.

A results folder may come from anyone, so the address in it never gets the user's credentials.
"""

import os
import re
import shlex
import sys
from pathlib import Path
from typing import Any

import click

from servegate._apis.bodies import fields_in
from servegate._apis.table import endpoint_at, endpoints
from servegate._cli import options as flags
from servegate._cli.console import say
from servegate._engines.openai import OPENAI
from servegate._records.errors import RunnerError, UsageError
from servegate._records.exchange import Exchange
from servegate._records.generated import RightValue
from servegate._records.request import RawRequest
from servegate._run.resolve.options import Options
from servegate._run.runner.changed_lines import as_sent
from servegate._run.runner.replay import (
    after_its_first,
    as_fetch,
    faults_in,
    right_values,
    still_changed,
)
from servegate._system.request_keys import stored_body, stored_path
from servegate._system.secrets import HIDDEN, shown
from servegate._system.store import load_run, read_body, read_exchanges
from servegate._system.text import for_terminal, shorten
from servegate._traffic.client.client import Client
from servegate._traffic.client.target import Target, base_url
from servegate._traffic.generated.surface import is_allowed
from servegate._traffic.workloads.recorded import RecordedWorkload, recording_of

_LONGEST_INLINE = 8000


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.argument("request_id")
@click.option("--url", metavar="URL", help="Send it here. [default: where it first went]")
@click.option("--curl", is_flag=True, help="Print a curl command, and send nothing.")
@click.option(
    "--recorded",
    "source",
    type=flags.PATH,
    metavar="FILE",
    help="Take the request's hidden keys from the recorded file that it came from.",
)
@flags.connection_options
def command(folder: Path, request_id: str, curl: bool, source: Path | None, **given: Any) -> None:
    """Send one saved request again, byte for byte.

    REQUEST_ID is an `id` in DIR/requests.jsonl, as the reports show it. Exits with 1 if the
    request fails or its answer is still wrong, and otherwise with 0. Credentials are sent only
    to a --url that you give.
    """
    options = flags.to_options(given)
    saved, body = _find(folder, request_id)
    firsts = [_find(folder, saved.follows)] if saved.follows else []
    if source and (curl or options.url is None):
        raise UsageError("--recorded sends the file's keys, so it needs --url, and no --curl")
    url = base_url(_where(folder, saved, options, curl))
    if curl:
        for one in (*firsts, (saved, body)):
            click.echo(_curl(url, *one, folder, options))
        return
    key = os.environ.get(options.api_key_env) if options.api_key_env else None
    if options.api_key_env and not key:
        raise UsageError(f"--api-key-env: the variable {options.api_key_env} is not set")
    target = Target(
        url=url,
        model="",
        engine=OPENAI,
        timeout=options.timeout or 300.0,
        api_key=key,
        headers=options.headers,
        ca_file=options.ca_file,
        client_cert=options.client_cert,
        client_key=options.client_key,
    )
    client = Client(target)
    for first, first_body in firsts:
        say(f"POST {url}{first.path}, {len(first_body):,} bytes, which it follows")
        body = after_its_first(client, first, first_body, body)
    say(f"POST {url}{saved.path}, {len(body):,} bytes")
    found = load_run(folder).findings if (folder / "run.json").exists() else []
    about = [finding for finding in found if finding.request_id == request_id]
    if rights := right_values(about):
        sys.exit(_against_the_base(client, saved, body, rights))
    if source:
        exchange = client.send(_as_recorded(source, saved, body))
    else:
        if HIDDEN in saved.path or HIDDEN.encode() in body:
            say(f"It has {HIDDEN} in place of a key. For a recorded one, give --recorded FILE.")
        exchange = client.send(as_sent(saved, body))
    if exchange.error_kind in ("client", "busy"):
        raise RunnerError(exchange.error or "")
    if saved.expected:
        say(f"expected: {shorten(saved.expected)}")
    say(f"before: {_describe(saved)}\nnow: {_describe(exchange)}")
    if exchange.status in (401, 403) and not key:
        say("No API key was sent. To send one, give --url and --api-key-env.")
    faults = list(faults_in(exchange, saved, body, about)) if exchange.ok else []
    for fault in faults:
        say(f"wrong: {fault}")
    sys.exit(0 if exchange.ok and not faults else 1)


def _against_the_base(
    client: Client, saved: Exchange, body: bytes, rights: list[RightValue]
) -> int:
    """A generated request is right if it gets what the base gave, be that a refusal."""
    reply = client.fetch(as_fetch(saved, body), timeout=client.target.timeout)
    if reply.busy or reply.error_kind == "client":
        raise RunnerError(reply.error or f"the server kept answering HTTP {reply.status}")
    say(f"now: {reply.error or shorten(f'HTTP {reply.status}: {reply.text}', 2000)}")
    model = str(fields_in(saved.content_type, body).get("model"))
    faults = [*still_changed(reply, model, rights)]
    for fault in faults:
        say(f"wrong: the base gave another reply than {fault}")
    return int(bool(faults))


def _find(folder: Path, request_id: str) -> tuple[Exchange, bytes]:
    saved = next((each for each in read_exchanges(folder) if each.id == request_id), None)
    if saved is None:
        raise UsageError(f"there is no request '{request_id}' in {folder / 'requests.jsonl'}")
    route, _, query = saved.path.partition("?")
    known = route in {one.path for one in endpoints().values()} or is_allowed(route)
    words = [saved.content_type, *saved.headers, *saved.headers.values()]
    is_plain = all(re.fullmatch(r"[\w/+;=. -]+", word) for word in words)
    if not (known and is_plain and re.fullmatch("[!-~]*", query)):
        raise UsageError(f"the record of {request_id} is not that of a request that we sent")
    if (body := read_body(folder, saved)) is None:
        raise UsageError(f"the bytes of {request_id} are not in {folder}: only the first are kept")
    return saved, body


def _as_recorded(source: Path, saved: Exchange, body: bytes) -> RawRequest:
    """The request of the file that was stored as `saved` and `body`."""
    recording = recording_of(source)
    if saved.index in range(len(recording)):
        for model in (None, fields_in(saved.content_type, body).get("model")):
            sent = RecordedWorkload(recording, model).request(saved.index or 0)
            if (stored_path(sent.path), stored_body(sent.body)) == (saved.path, body):
                return sent
    raise UsageError(f"{saved.id} is not a request of {source}, or that file has changed")


def _where(folder: Path, saved: Exchange, options: Options, curl: bool) -> str:
    if options.url is not None:
        return options.url
    scope = (saved.server, saved.release)
    server = next((s for s in load_run(folder).servers if (s.name, s.release) == scope), None)
    if server is None or not server.url:
        raise UsageError(f"{folder} does not say where {saved.id} went: give --url")
    if options.api_key_env or options.headers or options.client_cert:
        raise UsageError(
            f"credentials and headers go only to a server that you name: add --url {server.url}, "
            "if you trust it"
        )
    if server.launcher not in (None, "url") and not curl:
        raise UsageError(
            f"the server {server.name} was stopped when the run ended: "
            "start it again, as `servegate up` does, and give its --url"
        )
    return server.url


def _curl(url: str, saved: Exchange, body: bytes, folder: Path, options: Options) -> str:
    api = endpoint_at(saved.path)
    words = ["curl", "-sS", "-N", "--globoff", url + saved.path]
    headers = {"Content-Type": saved.content_type, **api.headers, **saved.headers}
    for name, value in (headers | shown(options.headers)).items():
        words += ["-H", f"{name}: {value}"]
    files = {
        "--cacert": options.ca_file,
        "--cert": options.client_cert,
        "--key": options.client_key,
    }
    words += [word for flag, path in files.items() if path for word in (flag, str(path))]
    line = shlex.join(words)
    if variable := options.api_key_env:
        if not re.fullmatch(r"[A-Za-z_]\w*", variable, re.ASCII):
            raise UsageError("--api-key-env takes the name of a variable, not the key")
        line += f' -H "Authorization: Bearer ${variable}"'
        if api.key_header:
            line += f' -H "{api.key_header}: ${variable}"'
    text = body.decode(errors="replace")
    if len(body) <= _LONGEST_INLINE and text.isascii() and for_terminal(text) == text:
        return for_terminal(f"{line} --data-raw {shlex.quote(text)}")
    stored = saved.body
    assert stored
    file = shlex.quote(str((folder / Path(stored.file).name).absolute()))
    source = f"tail -c +{stored.offset + 1} {file} | head -c {stored.length}"
    return for_terminal(f"{source} | {line} --data-binary @-")


def _describe(exchange: Exchange) -> str:
    figures = {
        "prompt tokens": exchange.prompt_tokens,
        "output tokens": exchange.output_tokens,
        "ms to the first token": exchange.ttft_ms,
        "ms in all": exchange.e2e_ms,
    }
    known = ", ".join(
        f"{value:,.0f} {name}" for name, value in figures.items() if value is not None
    )
    lines = [f"{'ok' if exchange.ok else 'failed'} ({known})"]
    for label in ("error", "reasoning", "text"):
        if words := getattr(exchange, label):
            lines.append(f"  {label}: {words}")
    return "\n".join(lines)
