"""A completion whose prompt ends in `LAG` letters and no end token: the parrot says them forever.

Past the first round it copies its own output, and so reads KV entries that decoding wrote.
"""

import secrets
from itertools import cycle, islice
from string import ascii_lowercase

from msgspec import Struct

from servegate._checks.aiming import read_ruler, ruler
from servegate._checks.outcomes import NotSupported, Wrong
from servegate._checks.parrot import RUNNER_UP, longest_script
from servegate._checks.probe import Probe
from servegate._models.parrot.script import LAG
from servegate._records.exchange import Exchange
from servegate._records.request import Request

# With this much of its output, a whole KV block is read back wherever the blocks begin.
READ_BACK = 130
_FRESH = 8


class Ring(Struct, frozen=True):
    request: Request
    letters: list[str]

    def insist(self, reply: Exchange, code: str, situation: str) -> None:
        if (said := reply.text.split()) == self.letters:
            return
        pairs = enumerate(zip(said, self.letters, strict=False))
        at = next((at for at, (a, b) in pairs if a != b), min(len(said), len(self.letters)))
        source = "its own output" if at >= LAG else "its prompt"
        raise Wrong(
            code,
            f"{situation}, the parrot goes wrong at token {at + 1}, where it copies {source}",
            reply,
            expected=" ".join(self.letters[at : at + 8]),
            received=" ".join(said[at : at + 8]) or "the end",
            faulty={"text": None},
        )


def skip_unless_raw(server: Probe) -> None:
    """A gateway may refuse completions, or turn them into chats."""
    # This raises unless the server has been shown to be a parrot.
    longest_script(server)
    if read_ruler(reply := server.gathered(_ruled)) != 0:
        raise NotSupported("a completion's prompt does not reach the parrot as it is", reply)


def _ruled(server: Probe) -> Exchange:
    return server.send(ruler("completion"))


def ring(server: Probe, tokens: int, length: int = LAG + _FRESH) -> Ring:
    """A prompt of `length` tokens that no cache has seen, with an answer of `tokens`."""
    start = "".join(f" {secrets.choice(ascii_lowercase)}" for _ in range(_FRESH))
    letters = server.random.choices(ascii_lowercase, k=LAG)
    prompt = f"{start}{RUNNER_UP * (length - LAG - _FRESH)} {' '.join(letters)}"
    request = server.request(prompt, api="completion", max_tokens=tokens)
    return Ring(request, list(islice(cycle(letters), tokens)))
