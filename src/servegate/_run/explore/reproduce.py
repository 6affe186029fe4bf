"""Sends the requests below, each at its time, and says what is wrong with the replies.

    python3 reproduce.py http://127.0.0.1:8000

It needs only Python. It exits with 1 if a request fails, a reply is not the expected one, or the
server is dead or busy afterwards. Set API_KEY if the server needs one. -v prints each whole reply.
"""

import json
import os
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

# OpenAI Batch lines. `at` is in seconds, and `hang_up_after` counts events with output.
LINES: list[str] = []
# Metrics that must fall back to 0.
GAUGES: list[str] = []
TIMEOUT = 300.0

FINISHES = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "completed": "stop",
    "max_tokens": "length",
    "incomplete": "length",
    "tool_use": "tool_calls",
}
COUNTS = {"completion_tokens": "output_tokens", "input_tokens": "prompt_tokens"}


def shown(text: str) -> str:
    """A server's text as one line, which neither a terminal nor a CI runner acts on."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text).replace("##", "# #")


def call(url: str, body: Any = None) -> Any:
    headers = {"Content-Type": "application/json", "anthropic-version": "2023-06-01"}
    if key := os.environ.get("API_KEY"):
        headers["Authorization"] = f"Bearer {key}"
    data = None if body is None else json.dumps(body).encode()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return opener.open(urllib.request.Request(url, data, headers), timeout=TIMEOUT)


def output_in(event: dict[str, Any]) -> Iterator[tuple[int, str, Any]]:
    """Each piece of a reply or of one event, on any API: its choice, its kind and itself."""
    for choice in event.get("choices") or []:
        index, turn = choice.get("index", 0), choice.get("delta") or choice.get("message") or {}
        yield index, "text", turn.get("content") or choice.get("text")
        yield index, "reasoning", turn.get("reasoning") or turn.get("reasoning_content")
        for one in turn.get("tool_calls") or []:
            yield index, "arguments", one.get("function", {}).get("arguments")
        yield index, "finish_reason", choice.get("finish_reason")
    delta = event.get("delta")
    if isinstance(delta, str):
        yield 0, "arguments" if "arguments" in event["type"] else "text", delta
    items = [delta] if isinstance(delta, dict) else event.get("output") or event.get("content")
    for item in items or []:
        for part in item.get("content") or [item]:
            whole = json.dumps(part["input"]) if "input" in part else part.get("arguments")
            yield 0, "text", part.get("text")
            yield 0, "arguments", whole or part.get("partial_json")
    last = event.get("response") or (delta if isinstance(delta, dict) else event)
    finish = last.get("stop_reason") or last.get("status") or ""
    yield 0, "finish_reason", FINISHES.get(finish)


def read(reply: Any, line: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if not line["body"].get("stream"):
        yield json.load(reply)
        return
    left = line["servegate"].get("hang_up_after", -1)
    for row in reply:
        if row.startswith(b"data:") and b"[DONE]" not in row[:14]:
            yield (event := json.loads(row[5:]))
            left -= any(piece for _, kind, piece in output_in(event) if kind != "finish_reason")
            if left == 0:
                return


def faults(events: list[dict[str, Any]], extras: dict[str, Any]) -> Iterator[str]:
    choices: dict[int, dict[str, Any]] = {}
    usage: dict[str, Any] = {}
    for event in events:
        if event.get("error"):
            yield f"an error under HTTP 200: {event['error']}"
        for holder in (event, event.get("response") or {}, event.get("message") or {}):
            usage |= {COUNTS.get(k, k): v for k, v in (holder.get("usage") or {}).items() if v}
        for index, kind, piece in output_in(event):
            got = choices.setdefault(index, {"text": "", "reasoning": "", "arguments": ""})
            if piece:
                got[kind] = piece if kind == "finish_reason" else got[kind] + piece
    hung_up = "hang_up_after" in extras
    for got in choices.values() or [{"text": ""}]:
        if got.get("arguments") and got.get("finish_reason") == "stop":
            got["finish_reason"] = "tool_calls"
        if not (hung_up or got.get("finish_reason")):
            yield "the reply has no finish reason"
        for name, right in extras.get("expect", {}).items():
            found = (usage | got).get(name)
            if name in ("text", "reasoning"):
                found = (found or "").strip()
                right = right.strip()[: len(found) if hung_up else None]
            elif hung_up:
                continue
            elif name == "tool_calls":
                right = "".join("".join(json.dumps(one["arguments"]) for one in right).split())
                found = "".join(got.get("arguments", "").split())
            if found != right:
                yield f"{name}: expected {right!r}, received {found!r}"


def send(url: str, line: dict[str, Any]) -> list[str]:
    time.sleep(line["servegate"].get("at", 0))
    try:
        with call(url + line["url"], line["body"]) as reply:
            events = list(read(reply, line))
    except urllib.error.HTTPError as error:
        return [f"HTTP {error.code}: {error.read(1000).decode(errors='replace')}"]
    except Exception as error:
        return [f"no whole reply: {error!r}"]
    if "-v" in sys.argv:
        print(line["custom_id"], *(shown(json.dumps(event)) for event in events), sep="\n  ")
    return list(faults(events, line["servegate"]))


def afterwards(url: str, model: str) -> list[str]:
    hello = {"model": model, "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 1}
    for _ in range(15):
        try:
            call(url + "/v1/chat/completions", hello).read()
            rows = call(url + "/metrics").read().decode().splitlines() if GAUGES else []
        except Exception as error:
            # A model with no chat template refuses that, and is alive.
            return [] if getattr(error, "code", 0) == 400 else [f"no answer: {error!r}"]
        busy = [row for row in rows if row.startswith(tuple(GAUGES)) and float(row.split()[-1])]
        if not busy:
            break
        time.sleep(1)
    return busy


def main() -> int:
    urls = [word for word in sys.argv[1:] if word != "-v"]
    if len(urls) != 1 or "://" not in urls[0]:
        print(__doc__)
        return 2
    url, lines = urls[0].rstrip("/").removesuffix("/v1"), [json.loads(line) for line in LINES]
    with ThreadPoolExecutor(len(lines)) as pool:
        found = {one["custom_id"]: pool.submit(send, url, one) for one in lines}
    wrong = {name: result.result() for name, result in found.items()}
    wrong["afterwards"] = afterwards(url, lines[0]["body"]["model"])
    for name, reasons in wrong.items():
        print(f"{name}: {shown('; '.join(reasons)) or 'ok'}")
    return int(any(wrong.values()))


if __name__ == "__main__":
    sys.exit(main())
