"""Holds a server's answers to those of the model's own code in transformers."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from servegate._checks.agreement import FixedAnswer
from servegate._checks.outcomes import Unjudged, Wrong
from servegate._checks.probe import Probe
from servegate._compare.figures import some
from servegate._compare.gaps import MEDIA_TOLERANCE, Gap, sensitivity, shown, tolerance_of
from servegate._compare.greedy import nearly_chose, said
from servegate._models.own_code import Computed, compute, decoded
from servegate._records.errors import RunnerError
from servegate._records.exchange import Exchange
from servegate._servers.own_code import own_code_of
from servegate._system.files import read_bytes

_TEMPLATE_FLAGS = ("--default-chat-template-kwargs", "--chat-template-kwargs")
# `transformers serve` hands its template's arguments on to the processor.
_PROCESSOR_FLAGS = ("--mm-processor-kwargs", "--chat-template-kwargs")


def run_own_code(server: Probe, answers: Sequence[FixedAnswer]) -> list[Computed]:
    """What the model's own code makes of each prompt and answer. It loads the model once."""
    live, file = server.live, server.spec.chat_template
    template = read_bytes(file, "chat template").decode(errors="replace") if file else None
    try:
        with own_code_of(live) as (python, model):
            return compute(
                python,
                model,
                list(map(_prompt, answers)),
                template=template,
                template_arguments=_arguments(server, _TEMPLATE_FLAGS),
                processor_arguments=_arguments(server, _PROCESSOR_FLAGS),
            )
    except RunnerError as error:
        raise Unjudged(str(error)) from None


def _arguments(server: Probe, names: Iterable[str]) -> dict[str, Any]:
    given = next(filter(None, map(server.live.config.value, names)), "")
    return msgspec.json.decode(given, type=dict[str, Any]) if given.startswith("{") else {}


def _prompt(answer: FixedAnswer) -> dict[str, Any]:
    request, reply = answer.request, answer.reply
    turns = [{"role": turn.role, "content": turn.parts[-1]} for turn in request.messages]
    asked = {"messages": turns} if request.api == "chat" else {"text": turns[0]["content"]}
    media = {"media": decoded(request.media[0])} if request.media else {}
    return {**asked, **media, "budget": request.max_tokens, "answer": _forced(reply)}


def expect_own_answers(
    truths: Sequence[tuple[FixedAnswer, Computed]], precision: str | None
) -> str:
    """How closely the answers are those of the model's own code, in words. Or raises `Wrong`."""
    has_media = any(answer.request.media for answer, _ in truths)
    tolerance = max(tolerance_of(precision), MEDIA_TOLERANCE if has_media else 0)
    widest: list[float] = []
    right: list[str] = []
    for answer, truth in truths:
        gap, reply = _forced_gap(answer.reply, truth), answer.reply
        longest = f", though it agrees on {some(right)}" if right else ""
        if gap and gap.size > tolerance:
            raise Wrong(
                "logprobs",
                f"a logprob is {gap.size:.2g} from that of the model's own code, where "
                f"{tolerance:g} is allowed: at token {gap.at + 1} of the answer to "
                f"'{answer.name}', position {len(truth.prompt_ids) + gap.at:,}{longest}",
                reply,
                expected=f"{gap.token} at {gap.before:.4f}",
                received=shown(answer.text, gap.token, gap.after),
                faulty={"logprobs": None},
            )
        if not gap and not _text_agrees(reply, truth, tolerance):
            message = f"the answer to '{answer.name}' is not that of the model's own code{longest}"
            raise Wrong("text", message, reply, expected=shown(truth.text))
        right.append(answer.name)
        widest += [gap.size] if gap else []
    if not widest:
        return "the greedy text of its own code; the server gives no logprobs with ids"
    closeness = sensitivity(precision, tolerance)
    return f"logprobs within {max(widest):.2g} of its own code's: {closeness}"


def _forced(reply: Exchange) -> list[int] | None:
    """The ids of the answer's tokens, if each also has its logprob."""
    ids = reply.token_ids or [one.id for one in reply.logprobs or () if one.id is not None]
    return ids if ids and len(ids) == len(reply.logprobs or ()) else None


def _forced_gap(reply: Exchange, truth: Computed) -> Gap | None:
    """Engines spell tokens in their own ways, so a rival is set against the nearest true one."""
    if not _forced(reply):
        return None
    gaps = []
    for at, (got, true) in enumerate(zip(reply.logprobs or (), truth.tokens, strict=True)):
        pairs = [(got.token, true.logprob, got.logprob)] if got.top else []
        for token, value in got.top.items():
            # Several tokens may have one text, and then the shorter list is cut in another place.
            if "\ufffd" not in token and token:
                _, nearest = min((abs(one - value), one) for one in true.top.values())
                pairs.append((token, nearest, value))
        gaps += [Gap(abs(a - b), at, repr(token), a, b) for token, a, b in pairs]
    return max(gaps, key=lambda gap: gap.size, default=None)


def _text_agrees(reply: Exchange, truth: Computed, tolerance: float) -> bool:
    true = replace(reply, reasoning="", text=truth.text, logprobs=truth.tokens)
    # A parser takes the markers out of reasoning, and a budget may cut inside a character.
    one, other = (said(side).replace("\ufffd", "").split() for side in (reply, true))
    if reply.reasoning:
        return all(word in said(true) for word in one)
    return one == other or nearly_chose(true, reply, 2 * tolerance)
