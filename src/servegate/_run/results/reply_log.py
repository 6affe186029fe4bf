"""Keeps a digest of each reply of a case, and asks again about those that changed."""

import json
import re
from bisect import insort
from collections import Counter
from collections.abc import Iterator, Set
from typing import NamedTuple

from msgspec.structs import replace

from servegate._apis.asked import Asked, read_request
from servegate._checks.basic.text import garbled
from servegate._checks.recorded import end_of, parsed
from servegate._compare.partings import Parting, alike, hashed, least_lead, openings, parting
from servegate._compare.repeats import ASKED_AGAIN, answers, mark
from servegate._plan.cases import Case
from servegate._records.exchange import Exchange, TokenChoice
from servegate._records.replies import CALL, Decoding, Digest, Lead, Leads, Replies
from servegate._records.request import RawRequest
from servegate._system.secrets import redact
from servegate._traffic.client.client import Client
from servegate._traffic.workloads.recorded_lines import with_fields

# Text is kept for the first replies up to this many characters, and for some that changed.
_TEXT_BUDGET = 1 << 20
_LONGEST_TEXT = 8000
_CHANGED_TEXTS = 40
# How often a changed answer that logprobs do not explain is asked for, until the earlier one comes.
_TRIES = 3
# These settings choose the token, and logprobs do not show them.
_BENDING = {
    "frequency_penalty": 0,
    "presence_penalty": 0,
    "repetition_penalty": 1,
    "repeat_penalty": 1,
    "logit_bias": {},
    "echo": False,
}
_CERTAIN = 9999.0
# What we broke off, or what a busy server turned away, says nothing about its answers.
_NO_VERDICT = ("client", "cancelled", "busy")


class _Doubt(NamedTuple):
    """A greedy answer to ask for again. It parted from the `earlier` ones by `last`."""

    first: Exchange
    body: bytes
    last: int = 0
    earlier: Set[str] = frozenset()


class ReplyLog:
    """Call `add` with each timed exchange, and `replies` at the end.

    `earlier` are the replies that these will be compared with, if those are known. `as_base`: a
    head's will be compared with these, once this server can no longer be asked.
    """

    def __init__(
        self, case: Case, earlier: Replies | None = None, *, as_base: bool = False
    ) -> None:
        self._case, self._as_base = case, as_base
        self._digests = [""] * case.planned
        self._earlier = earlier if earlier and len(earlier.digests) == case.planned else None
        self._texts: dict[str, str] = {}
        self._room = _TEXT_BUDGET
        self._ends, self._changed = Counter[str](), Counter[tuple[object, ...]]()
        # By whether they are about calls.
        self._doubts: dict[bool, list[_Doubt]] = {False: [], True: []}
        # By API and by whether a tool is called: whether logprobs come, once that is known.
        self._gives_logprobs: dict[tuple[str, bool], bool] = {}
        self._leads: dict[str, Leads] = {}

    def add(self, reply: Exchange, body: bytes, line: int, *, repeat: bool = False) -> None:
        """`repeat`: an earlier request had the same body."""
        place, end = reply.index, end_of(reply)
        if place is None or (end == "failed" and reply.error_kind in _NO_VERDICT):
            return
        request = read_request(reply.path, reply.content_type, body)
        new = _digest(reply, line, _decoding(request, repeat))
        self._digests[place] = new.encode()
        self._ends[end] += 1
        before = self._earlier and self._earlier.digests[place]
        old = Digest.decode(before) if before else None
        if self._room > 0 or (old and self._is_early_change(old, new)):
            text = self._texts[str(place)] = redact(_shown(reply))[:_LONGEST_TEXT]
            self._room -= len(text) + 100
        if old and self._earlier and _has_parted(old, new):
            last = parting(old, new, self._earlier.texts.get(str(place)), _spoken(reply)).last
            self._doubt(_Doubt(reply, body, last, answers(old)), calls=old.calls != new.calls)
        elif self._as_base and new.decoding in ("greedy", "repeat") and new.text:
            self._doubt(_Doubt(reply, body), calls=bool(new.calls))

    def _is_early_change(self, old: Digest, new: Digest) -> bool:
        names = ("end", "prompt_tokens", "text", "calls", "finish_reason")
        way = (new.decoding, new.end, *(getattr(old, n) == getattr(new, n) for n in names))
        self._changed[way] += 1
        return self._changed[way] <= _CHANGED_TEXTS

    def _doubt(self, doubt: _Doubt, *, calls: bool) -> None:
        """Those of the first lines are kept, and not the first to end, so that both sides agree."""
        insort(self._doubts[calls], doubt, key=lambda one: one.first.index or 0)
        del self._doubts[calls][ASKED_AGAIN:]

    def ask_again(self, client: Client) -> None:
        """Learn whether rounding explains a changed greedy answer.

        Logprobs tell how sure the model was. Where there are none, it takes both sides' answers
        when each is asked alone, so a base gives those beforehand.
        """
        for doubt in (*self._doubts[False], *self._doubts[True]):
            first = doubt.first
            request = read_request(first.path, first.content_type, doubt.body)
            way = (first.api, bool(first.tool_calls))
            gives = _has_plain_logprobs(request) and self._gives_logprobs.get(way)
            if self._as_base and gives and _is_free_text(request, first):
                continue
            if gives is not False and self._read_leads(client, doubt, request, way):
                continue
            if not self._repeat(client, doubt):
                return

    def _read_leads(
        self, client: Client, doubt: _Doubt, request: Asked, way: tuple[str, bool]
    ) -> bool:
        """Whether logprobs cover the place where the answers part."""
        first, last, stops = doubt.first, doubt.last, bool(request.stop)
        leads = _leads(first, first, last, stops=stops)
        if leads is None:
            chat = first.api == "chat"
            wanted = {"logprobs": True, "top_logprobs": 2} if chat else {"logprobs": 2}
            body = with_fields(doubt.body, stream=None, stream_options=None, **wanted)
            again = client.send(RawRequest(first.path, body, allow_empty=True, item=first.item))
            leads = _leads(first, again, last, stops=stops)
            self._gives_logprobs[way] = bool(leads if self._as_base else again.logprobs)
        if leads and not self._as_base:
            self._leads[str(first.index)] = leads
        return bool(leads and least_lead(leads, Parting(last, last))[1])

    def _repeat(self, client: Client, doubt: _Doubt) -> bool:
        """Note the answers that the same request gets alone. False if the server is gone."""
        first = doubt.first
        assert first.index is not None
        digest, marks = Digest.decode(self._digests[first.index]), set[str]()
        sent = RawRequest(first.path, doubt.body, first.content_type, True, item=first.item)
        for _ in range(1 if self._as_base else _TRIES):
            again = client.send(sent)
            if again.error_kind in ("connect", "timeout", *_NO_VERDICT):
                return False
            if again.ok:
                marks.add(mark(_digest(again, digest.line, digest.decoding)))
                self._digests[first.index] = replace(digest, again="+".join(sorted(marks))).encode()
            if marks & doubt.earlier:
                break
        return True

    def replies(self) -> Replies:
        return Replies(
            digests=self._digests,
            texts=self._texts,
            leads=self._leads,
            refused=self._ends["refused"],
            hung_up=self._ends["hung_up"],
            keep_text=self._case.keep_text,
            allowed_error_rate=self._case.allowed_error_rate,
        )


def _decoding(request: Asked, repeat: bool) -> Decoding:
    """With no temperature a server samples, but for a transcription."""
    fixed = request.api == "embedding" or (
        request.api == "transcription" and not request.temperature
    )
    if fixed or request.temperature == 0 or request.field("top_k") == 1:
        return "repeat" if repeat else "greedy"
    return "seeded_repeat" if repeat and request.field("seed") not in (None, -1) else "sampled"


def _digest(reply: Exchange, line: int, decoding: Decoding) -> Digest:
    digest = Digest(line, reply.id, decoding, end_of(reply))
    if not reply.ok:
        return replace(
            digest, status=str(reply.status if reply.error_kind == "http" else reply.error_kind)
        )
    if vectors := reply.embeddings:
        from servegate._compare.sketches import sketch_of

        shape = f"{len(vectors)}x{len(vectors[0])}"
        return replace(
            digest, prompt_tokens=reply.prompt_tokens, shape=shape, sketch=sketch_of(vectors)
        )
    text, calls = _spoken(reply), "\n".join(_calls(reply))
    finish = "+".join(dict.fromkeys(choice.finish_reason or "" for choice in reply.all_choices))
    return replace(
        digest,
        prompt_tokens=reply.prompt_tokens,
        output_tokens=reply.output_tokens,
        finish_reason=re.sub(r"[^\w+]", "_", finish)[:40],
        length=len(text),
        text=hashed(text),
        openings=openings(text),
        calls=hashed(calls) if calls else None,
        garbled="garbled" if decoding == "sampled" and garbled(text[:400]) else None,
    )


def _spoken(reply: Exchange) -> str:
    """The reasoning and text of every choice. Beside a call, white space alone is no text."""
    said = (
        (f"[reasoning] {one.reasoning}\n[answer] " if one.reasoning else "")
        + (one.text.strip() if one.tool_calls else one.text)
        for one in reply.all_choices
    )
    return "\n[next choice] ".join(said)


def _calls(reply: Exchange) -> Iterator[str]:
    """A call's id is random, and the order and spacing of its arguments mean nothing."""
    for choice in reply.all_choices:
        for call in choice.tool_calls:
            arguments = json.dumps(parsed(call.arguments), sort_keys=True, ensure_ascii=False)
            yield f"{CALL} {call.name} {arguments}"


def _shown(reply: Exchange) -> str:
    if not reply.ok:
        return reply.error or ""
    if vectors := reply.embeddings:
        return "\n".join(f"[{', '.join(f'{x:.4g}' for x in v[:4])}, ...]" for v in vectors[:4])
    return "\n".join(filter(None, (_spoken(reply), *_calls(reply))))


def _has_parted(old: Digest, new: Digest) -> bool:
    greedy = {old.decoding, new.decoding} <= {"greedy", "repeat"}
    alike = old.end == new.end == "ok" and old.prompt_tokens in (None, new.prompt_tokens)
    return greedy and alike and (old.text, old.calls) != (new.text, new.calls)


def _has_plain_logprobs(request: Asked) -> bool:
    plain = all(request.field(name) in (None, value) for name, value in _BENDING.items())
    return plain and request.api in ("chat", "completion") and request.n == 1


def _is_free_text(request: Asked, reply: Exchange) -> bool:
    """Whether logprobs are sure to spell the answer, with no parser or grammar in between."""
    shaped = request.stop or request.tools or request.schema or request.json_mode
    return not (shaped or reply.reasoning)


def _leads(first: Exchange, again: Exchange, last: int, *, stops: bool) -> Leads | None:
    """From the logprobs of `again`, for as far as it is the answer `first`, up to `last`."""
    tokens = again.logprobs or []
    leads = [lead for token in tokens if (lead := _lead(token)) is not None]
    # A token that was not the likeliest was chosen by a grammar, or by a penalty of the server's.
    if not (again.ok and tokens) or len(leads) < len(tokens) or min(leads) < -0.1:
        return None
    same = _shown(first) == _shown(again)
    more = stops or first.tool_calls or first.reasoning or again.tool_calls or again.reasoning
    if more or not "".join(token.token for token in tokens).startswith(again.text):
        whole = same and len(tokens) >= (again.output_tokens or 0)
        return Leads([Lead(0, min(leads))]) if whole else None
    known, end = [], 0
    last = min(last, alike(first.text, again.text))
    for token, lead in zip(tokens, leads, strict=True):
        # The token that ends an answer may have no text.
        end += len(token.token) or end >= len(again.text)
        known.append(Lead(end, lead))
        if end > last:
            return Leads(known, aligned=True)
    if same and again.finish_reason == "length":
        known.append(Lead(end + 1, _CERTAIN))
    return Leads(known, aligned=True)


def _lead(token: TokenChoice) -> float | None:
    rivals = [logprob for text, logprob in token.top.items() if text != token.token]
    return round(token.logprob - max(rivals), 5) if rivals else None
