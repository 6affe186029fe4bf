"""The replies to recorded traffic, in the form that results and baselines keep.

Each reply is one short line of figures and digests, which holds no text. Every field is a promise:
add to the end of these records, never rename.
"""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from servegate._records.errors import UsageError
from servegate._records.finding import Scope, Verdict

End = Literal["ok", "refused", "failed", "hung_up"]
# `greedy` also stands for embeddings. A `repeat` has the body of an earlier line, and no dice of
# its own, so it tells nothing new. An `unsteady` one differed between the runs of a baseline.
Decoding = Literal["greedy", "sampled", "repeat", "seeded_repeat", "unsteady"]
ChangeKind = Literal[
    "failed",
    "prompt_tokens",
    "tool_calls",
    "finish_reason",
    "text",
    "embeddings",
    "sampled",
    "near_tie",
    "unsteady",
    "fixed",
    "refused_by_both",
    "failed_on_both",
]
# In a reply's text, this begins the line of each call, before its name and arguments.
CALL = "[call]"
_ABSENT = "-"


class Digest(Struct, frozen=True, array_like=True, gc=False):
    """What is compared of one reply."""

    line: int
    # The request's id in requests.jsonl. A baseline has none.
    id: str | None
    decoding: Decoding
    end: End
    # The HTTP status of a reply that is not ok, or else how it failed.
    status: str | None = None
    prompt_tokens: int | None = None
    output_tokens: int | None = None
    finish_reason: str | None = None
    # The length and a hash of the reasoning and text, and a byte for each of some of its openings.
    length: int | None = None
    text: str | None = None
    openings: str | None = None
    # A hash of the calls' names and arguments.
    calls: str | None = None
    garbled: Literal["garbled"] | None = None
    # The embeddings' shape, and a projection of them onto a few numbers.
    shape: str | None = None
    sketch: str | None = None
    # A hash of each answer that it gave when it was asked again, with "+" between them.
    again: str | None = None

    def encode(self) -> str:
        values = msgspec.structs.astuple(self)
        words = " ".join(_ABSENT if value in (None, "") else str(value) for value in values)
        return words.rstrip(" " + _ABSENT)

    @classmethod
    def decode(cls, words: str) -> "Digest":
        try:
            values = [None if word == _ABSENT else word for word in words.split()]
            return msgspec.convert(values, cls, strict=False)
        except msgspec.ValidationError as error:
            raise UsageError(f"the stored reply {words[:80]!r} cannot be read: {error}") from None


class Lead(Struct, frozen=True, array_like=True):
    """By how much the token that ends at the character `end` led its closest rival, in logprob."""

    end: int
    lead: float


class Leads(Struct, frozen=True, omit_defaults=True):
    """How sure a model was of its answer. Unless `aligned`, the tokens do not spell its text."""

    tokens: list[Lead]
    aligned: bool = False


class Replies(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The replies of one case. The keys are places in `digests`, from "0"."""

    # An encoded `Digest` for each request, in the order of sending. "" if it was not sent.
    digests: list[Annotated[str, Meta(pattern=r"^(\d+( \S+){3,})?$")]]
    # The first replies as text, and those that differ from the ones that they are compared with.
    texts: dict[str, str] = {}
    leads: dict[str, Leads] = {}
    refused: int = 0
    hung_up: int = 0
    # Whether a baseline may hold `texts`.
    keep_text: bool = False
    allowed_error_rate: float = 0.0
    # What goes before each id, in results that were merged.
    id_prefix: str = ""


class ReplyChange(Struct, frozen=True, kw_only=True):
    """One line of the file, with both its replies as text where they are known."""

    line: int
    note: str
    before: str | None = None
    after: str | None = None
    before_id: str | None = None
    after_id: str | None = None


class ChangedReplies(Struct, frozen=True, kw_only=True):
    """The replies of one case that changed in one way: how many, and the first few."""

    server: str
    release: str | None
    case: str
    kind: ChangeKind
    title: str
    verdict: Verdict
    count: int
    examples: list[ReplyChange]

    @property
    def scope(self) -> Scope:
        return Scope(self.server, self.release, self.case)
