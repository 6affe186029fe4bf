"""Heads that are bent at random, and `diff` of each against its base."""

import random
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from support import bent_proxy
from support.cli import servegate
from support.plans import write_plan

CHAT, COMPLETIONS = "/v1/chat/completions", "/v1/completions"


@dataclass(frozen=True)
class Bend:
    how: str
    when: tuple

    def __str__(self):
        return f"--how {self.how} --when {','.join(self.when)}"


def drawn(seed, features, paths, unread=()):
    """One way to be worse, for requests with one feature and perhaps one way or API."""
    chance = random.Random(seed)
    how = bent_proxy.HOW[seed % len(bent_proxy.HOW)]
    features = [one for one in features if how != "garble" or one not in unread]
    first = chance.choice(features if how == "drop" else [*features, *paths])
    # Only completions have `echo`, so on chat it would bend no request.
    on_chat = [] if first in (*paths, "echo") else paths[:1]
    narrower = chance.choice([None, None, "stream", "unary", *on_chat])
    return Bend(how, tuple(filter(None, (first, narrower))))


def proxy_command(upstream):
    words = [sys.executable, "-S", bent_proxy.__file__, "--upstream", upstream]
    return f"{shlex.join(words)} --port {{port}}"


def diff_of(folder, upstream, head, base=None, *flags, **server):
    """The result of the diff, and whether the head was worse for any request that it got."""
    mark = Path(folder, "bent")
    mark.unlink(missing_ok=True)
    cases = [] if server.get("parrot") else [{"name": "few", "requests": 2, "ignore_eos": False}]
    servers = {"llm": {"command": proxy_command(upstream)} | server}
    plan = write_plan(Path(folder), servers, cases, probes=True)
    sides = [f"--args={base or ''}", f"--args={head or ''} --mark {shlex.quote(str(mark))}"]
    out = Path(folder, "out")
    return servegate("diff", plan, *sides, "--no-timing", "--out", out, *flags), mark.exists()


# Features of the requests that a parrot gets, and the APIs.
ON_A_PARROT = (
    [
        *("stop", "stop_sequences", "n", "ignore_eos", "echo", "max_completion_tokens"),
        *("system", "assistant", "tool", "tools", "tool_choice", "parallel_tool_calls"),
        *("response_format", "logprobs", "seed", "logit_bias", "top_k", "top_p", "min_p"),
        *("presence_penalty", "frequency_penalty", "temperature"),
    ],
    [CHAT, COMPLETIONS, "/v1/responses", "/v1/messages"],
)
