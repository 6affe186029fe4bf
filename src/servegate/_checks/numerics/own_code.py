import re
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec.structs import replace

from servegate._checks.define import check
from servegate._checks.logprobs import nearly_chose, said
from servegate._checks.needs import Subject
from servegate._checks.numerics._answers import fixed_answers
from servegate._checks.numerics._asking import Answer
from servegate._checks.numerics._media import first_sight
from servegate._checks.outcomes import Outcome, Unjudged, Untestable, Wrong
from servegate._checks.probe import Probe
from servegate._compare.figures import some
from servegate._compare.gaps import MEDIA_TOLERANCE, Gap, sensitivity, shown, tolerance_of
from servegate._models.own_code import Computed, compute, decoded
from servegate._records.errors import RunnerError
from servegate._records.exchange import Exchange
from servegate._servers.own_code import own_code_of
from servegate._servers.settings import given_flags
from servegate._system.files import read_bytes
from servegate._system.text import shorten

_TEMPLATE_FLAGS = ("--default-chat-template-kwargs", "--chat-template-kwargs")
# `transformers serve` hands its template's arguments on to the processor.
_PROCESSOR_FLAGS = ("--mm-processor-kwargs", "--chat-template-kwargs")
# With these, an engine prepares media in a way that the processor cannot be told of.
_OWN_WAY = re.compile(r"--(media.io.kwargs|video.pruning|mm.process.config|mm.processor.kwargs\.)")

Truths = list[tuple[Answer, Computed]]


def _media(subject: Subject) -> list[str]:
    return [kind for kind in subject.media if kind != "transcription"]


def _parts(subject: Subject) -> list[str | None]:
    return [None, *_media(subject)]


@check(group="numerics", area="parity", needs={"text", "own_code"}, each=_parts)
def own_code(server: Probe) -> str:
    """Prompt tokens and logprobs are those of the model's own template and code in transformers."""
    truths = server.gathered(_truths)[server.part or "text"]
    if isinstance(truths, Outcome):
        raise truths
    precision = server.gathered(fixed_answers).precision
    tolerance = tolerance_of(precision)
    if not server.part:
        for answer, truth in truths:
            _compare_prompt(answer, truth)
        message = f"{len(truths)} prompts have the tokens of the model's own template, and "
    else:
        _compare_media_prompt(server, *truths[0])
        tolerance = max(tolerance, MEDIA_TOLERANCE)
        message = "the prompt has as many tokens as the model's own processor makes, and "
    if (widest := _compare_answers(truths, tolerance)) is None:
        return f"{message}the greedy text of its own code; the server gives no logprobs with ids"
    closeness = sensitivity(precision, tolerance)
    return f"{message}logprobs within {widest:.2g} of its own code's: {closeness}"


def _truths(server: Probe) -> dict[str, Truths | Outcome]:
    """Each part's answers with the true ones, or why it has none. The model is loaded only once."""
    texts = server.gathered(fixed_answers).alone
    answers = [("text", one) for one in sorted(texts, key=lambda a: a.reply.prompt_tokens or 0)]
    found: dict[str, Truths | Outcome] = {}
    for kind in _media(server.site.subject):
        try:
            answers.append((kind, server.gathered(first_sight, kind)[1]))
        except Outcome as outcome:
            found[kind] = outcome
    truths: dict[str, Truths] = {}
    computed = _computed(server, [answer for _, answer in answers])
    for (part, answer), truth in zip(answers, computed, strict=True):
        truths.setdefault(part, []).append((answer, truth))
    return {**found, **truths}


def _computed(server: Probe, answers: list[Answer]) -> list[Computed]:
    live, file = server.site.live, server.spec.chat_template
    template = read_bytes(file, "chat template").decode(errors="replace") if file else None
    try:
        with own_code_of(live) as (python, model):
            return compute(
                python,
                model,
                list(map(_prompt, answers)),
                template=template,
                template_arguments=_arguments(live.result.args, _TEMPLATE_FLAGS),
                processor_arguments=_arguments(live.result.args, _PROCESSOR_FLAGS),
            )
    except RunnerError as error:
        raise Unjudged(str(error)) from None


def _arguments(args: list[str], names: Iterable[str]) -> dict[str, Any]:
    given = next(filter(None, map(given_flags(args, {}).get, names)), "")
    return msgspec.json.decode(given, type=dict[str, Any]) if given.startswith("{") else {}


def _prompt(answer: Answer) -> dict[str, Any]:
    request, reply = answer.request, answer.reply
    turns = [{"role": turn.role, "content": turn.parts[-1]} for turn in request.messages]
    asked = {"messages": turns} if request.api == "chat" else {"text": turns[0]["content"]}
    media = {"media": decoded(request.media[0])} if request.media else {}
    return {**asked, **media, "budget": request.max_tokens, "answer": _forced(reply)}


def _compare_media_prompt(server: Probe, answer: Answer, truth: Computed) -> None:
    """Only the count is compared, since engines have placeholders of their own."""
    reply, live = answer.reply, server.site.live
    if truth.trouble:
        raise Untestable(f"transformers cannot compute this prompt: {shorten(truth.trouble, 300)}")
    if own := next(filter(_OWN_WAY.match, live.result.args), None):
        raise Untestable(f"the model's own processor cannot be told of {own.partition('=')[0]}")
    if reply.prompt_tokens in (None, len(truth.prompt_ids)):
        return
    counts = f"the prompt has {reply.prompt_tokens} tokens, and the model's own processor makes "
    counts += str(len(truth.prompt_ids))
    if server.part == "video":
        raise Untestable(f"{counts}; an engine may choose a clip's frames in its own way", reply)
    if live.result.launcher in ("url", "command"):
        raise Untestable(f"{counts}; the server may have settings for media of its own", reply)
    _compare_prompt(answer, truth)


def _compare_answers(truths: Truths, tolerance: float) -> float | None:
    """The widest gap in a logprob, if there are any."""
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
    return max(widest, default=None)


def _forced(reply: Exchange) -> list[int] | None:
    """The ids of the answer's tokens, if each also has its logprob."""
    ids = reply.token_ids or [one.id for one in reply.logprobs or () if one.id is not None]
    return ids if ids and len(ids) == len(reply.logprobs or ()) else None


def _compare_prompt(answer: Answer, truth: Computed) -> None:
    reply, right = answer.reply, truth.prompt_ids
    source = "chat template" if answer.request.api == "chat" else "tokenizer"
    source = "processor" if answer.request.media else source
    if reply.prompt_tokens is not None and (more := reply.prompt_tokens - len(right)):
        change = f"{abs(more)} token{'s' * (abs(more) > 1)} {'longer' if more > 0 else 'shorter'}"
        raise Wrong(
            "prompt_tokens",
            f"the prompt '{answer.name}' is {change} than the model's own {source} makes it",
            reply,
            expected=f"{len(right)} tokens",
            received=f"{reply.prompt_tokens} tokens",
            faulty={"prompt_tokens": len(right)},
        )
    for at, (ours, theirs) in enumerate(zip(right, reply.prompt_token_ids or (), strict=False)):
        if ours != theirs:
            message = f"token {at + 1} of the prompt '{answer.name}' is not its own {source}'s"
            ids = {"expected": f"id {ours}", "received": f"id {theirs}"}
            raise Wrong("prompt_ids", message, reply, faulty={"prompt_token_ids": None}, **ids)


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
