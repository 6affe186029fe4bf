"""The fixed prompts against the model's own code, for `reference: transformers`."""

import re

from servegate._checks.numerics._answers import fixed_answers
from servegate._checks.numerics.media import media_answer
from servegate.extend import (
    Computed,
    FixedAnswer,
    Outcome,
    Probe,
    Subject,
    Untestable,
    Wrong,
    check,
    expect_own_answers,
    fixture,
    run_own_code,
    shorten,
)

# With these, an engine prepares media in a way that the processor cannot be told of.
_OWN_WAY = re.compile(r"--(media.io.kwargs|video.pruning|mm.process.config|mm.processor.kwargs\.)")

Truths = list[tuple[FixedAnswer, Computed]]


def _media(subject: Subject) -> list[str]:
    return [kind for kind in subject.media if kind != "transcription"]


def _parts(subject: Subject) -> list[str | None]:
    return [None, *_media(subject)]


@check(group="numerics", area="parity", needs={"text", "own_code"}, each=_parts)
def own_code(server: Probe) -> str:
    """Prompt tokens and logprobs are those of the model's own template and code in transformers."""
    truths = _truths(server)[server.part or "text"]
    if isinstance(truths, Outcome):
        raise truths
    precision = fixed_answers(server).precision
    if not server.part:
        for answer, truth in truths:
            _compare_prompt(answer, truth)
        message = f"{len(truths)} prompts have the tokens of the model's own template, and "
    else:
        _compare_media_prompt(server, *truths[0])
        message = "the prompt has as many tokens as the model's own processor makes, and "
    return message + expect_own_answers(truths, precision)


@fixture
def _truths(server: Probe) -> dict[str, Truths | Outcome]:
    """Each part's answers with the true ones, or why it has none. The model is loaded only once."""
    texts = fixed_answers(server).alone
    answers = [("text", one) for one in sorted(texts, key=lambda a: a.reply.prompt_tokens or 0)]
    found: dict[str, Truths | Outcome] = {}
    for kind in _media(server.subject):
        try:
            answers.append((kind, media_answer(server, kind)[1]))
        except Outcome as outcome:
            found[kind] = outcome
    truths: dict[str, Truths] = {}
    computed = run_own_code(server, [answer for _, answer in answers])
    for (part, answer), truth in zip(answers, computed, strict=True):
        truths.setdefault(part, []).append((answer, truth))
    return {**found, **truths}


def _compare_media_prompt(server: Probe, answer: FixedAnswer, truth: Computed) -> None:
    """Only the count is compared, since engines have placeholders of their own."""
    reply, live = answer.reply, server.live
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


def _compare_prompt(answer: FixedAnswer, truth: Computed) -> None:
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
