"""An answer ends before its stop string or its end token, and holds neither."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from servegate._checks.api.judges import ended, insist
from servegate._checks.api.samples import CUT, Samples, samples_of
from servegate.extend import (
    Answer,
    Asked,
    BeyondModel,
    Exchange,
    NotSupported,
    Probe,
    Said,
    Scenario,
    Wrong,
    apis_taking,
    check,
    endpoint_named,
    judge_scenarios,
    on_each_api,
    quote,
    scripted,
    unless_exact,
)

# It completes no match: no answer of ours has it.
_NEVER = "§§"
# A trained model is slow, so its further APIs get these alone.
_ESSENTIAL = ("across", "near_miss", "held_at_cut")
_TOO_LITTLE = "the model reasons first, is a miniature, or says too little to stop"
_STOP_APIS = apis_taking("stop")


@on_each_api(_STOP_APIS)
def stopped_answers(server: Probe) -> Iterator[Scenario]:
    samples = samples_of(server)
    # Engines differ on whether a stop string can end the reasoning.
    if samples.answer.reply.reasoning or not samples.comparable:
        return
    every = samples.answer.exact or samples.api == server.subject.text_api
    for scenario in _stop_scenarios(samples):
        if every or scenario.name in _ESSENTIAL:
            yield from scenario.both_ways()


def _stop_scenarios(samples: Samples) -> Iterator[Scenario]:
    answer, text = samples.answer, samples.answer.text.strip()
    # Two letters on each side of a gap between words, where every tokenizer starts a token.
    gaps = [m[0] for m in re.finditer(r"\w\w\W+\w\w", text) if text.index(m[0]) > 0]
    if gaps:
        yield _stopped("across", answer, gaps[0])
    if gaps[1:]:
        yield _stopped("several", answer, _NEVER, gaps[-1], gaps[0], "\n" + _NEVER)
    if inside := re.search(r"(?<=\w\w)\w\w(?=\w)", text):
        yield _stopped("within", answer, inside[0])
    if gaps and samples.endpoint.bare_stop:
        yield _stopped("not_a_list", answer, gaps[0], bare=True)
    if len(text) > 8:
        # Each is held back for a while: in the middle, as a pattern would match, and at the end.
        middle = text[2 : len(text) // 2 + 2] + _NEVER
        pattern = text[1:3] + ".*" + text[4]
        misses = [stop for stop in (middle, pattern, text[-3:] + _NEVER) if stop not in text]
        yield _missed("near_miss", answer, samples.finished, *misses)
    cut = samples.cut.unary
    if samples.was_cut and cut.ok and len(cut.text.strip()) > 2:
        short = Answer(samples.cut.request, cut, answer.exact)
        yield _missed("held_at_cut", short, False, cut.text[-2:] + _NEVER)
    if answer.exact and samples.accents:
        yield _stopped("at_the_start", answer, text[:3])
        yield _stopped("at_the_end", answer, text[-3:])
        yield _stopped("long", answer, text[8:-8])
        yield _stopped("in_one_token", answer, text[-4:-2])
        accents = scripted(samples.accents.request, samples.accents.unary, "accents")
        yield _stopped("accents", accents, '好"\n\t🙂')
        # The first try at a match fails, inside the one that succeeds.
        yield _stopped("overlapping", accents, "ababc")


@check(group="api", needs={"text"}, each=_STOP_APIS, alone=unless_exact)
def stop_strings(server: Probe) -> Iterator[Said]:
    """An answer ends just before its first stop string, within a token or across several. Text
    that only begins like one is not lost."""
    return judge_scenarios(server, stopped_answers(server), nothing=BeyondModel(_TOO_LITTLE))


def _stopped(name: str, answer: Answer, *stops: str, bare: bool = False) -> Scenario:
    request = answer.asking(stop=stops)
    endpoint = endpoint_named(request.api)
    if bare and endpoint.fields.stop:
        request.extra_body[endpoint.fields.stop] = stops[0]
    first = min((stop for stop in stops if stop in answer.text), key=answer.text.index)
    before = answer.text[: answer.text.index(first)]

    def judge(reply: Exchange) -> None:
        if found := min((s for s in stops if s in reply.text), key=reply.text.index, default=None):
            message = f"the stop string {found!r} is in the text"
            shown: dict[str, Any] = {"expected": repr(before), "received": repr(reply.text)}
            # No token spans a gap between words, so text after one shows that it did not stop.
            if re.search(r"\s\S", reply.text.partition(found)[2]):
                raise Wrong("went_on", message, reply, **shown)
            raise Wrong("kept", message, reply, scenario="stopped", **shown)
        if reply.text.strip() == before.strip():
            ended(reply, "stopped")
            if reply.stop_sequence or endpoint.endings.names_stop_string:
                insist(reply, "stop_sequence", "it names another match", stop_sequence=first)

    def compare(reply: Exchange) -> None:
        insist(reply, "text", f"the text does not end just before {first!r}", text=before)

    return Scenario(name, request, judge, compare, answer)


def _missed(name: str, answer: Answer, finished: bool, *stops: str) -> Scenario:
    request = answer.asking(stop=stops)
    held = stops[-1].removesuffix(_NEVER)
    return Scenario(
        name, request, partial(_flushed, answer, held), partial(_all_of, answer, finished), answer
    )


def _flushed(answer: Answer, held: str, reply: Exchange) -> None:
    """As many tokens, and the same text but for its end: that is no other answer."""
    whole, text = answer.text.strip(), reply.text.strip()
    as_long = reply.output_tokens == answer.reply.output_tokens
    if as_long and reply.output_tokens and text != whole and whole.startswith(text):
        message = f"the end of the text, where {held!r} began a stop string, was lost"
        if reply.finish_reason == "length":
            # A near miss at the end of an answer that its budget cut is this scenario too.
            raise Wrong("lost", message, reply, scenario="held_at_cut", expected=repr(answer.text))
        insist(reply, "lost", message, text=answer.text)


def _all_of(answer: Answer, finished: bool, reply: Exchange) -> None:
    insist(reply, "text", "no stop string matches, and the text is another", text=answer.text)
    if finished or reply.max_tokens == CUT:
        ended(reply, "finished" if finished else "cut")


# These keep the stop string, or hold the search for one back.
_KEEPING = ("echo", "include_stop_str_in_output", "no_stop_trim", "min_tokens", "use_beam_search")


def _holds_no_stop(request: Asked, reply: Exchange) -> bool:
    endpoint = endpoint_named(request.api)
    # Where the API has no stop strings, a server may ignore them.
    if not request.stop or "stop" not in endpoint.takes or any(map(request.field, _KEEPING)):
        return False
    # Text on both sides of a call is joined, which can spell what was never generated.
    for choice in (choice for choice in reply.all_choices if not choice.tool_calls):
        if found := next((stop for stop in request.stop if stop in choice.text), None):
            message = f"the stop string {found!r} is in the text"
            bare = endpoint.bare_stop and isinstance(request.field(endpoint.fields.stop or ""), str)
            code = request.api + ".not_a_list" * bare
            raise Wrong(code, message, reply, expected="the text before it")
    return True


@check(group="api", needs={"text"}, every_reply=_holds_no_stop, alone=unless_exact)
def no_stop_string(server: Probe) -> str:
    """No reply's text holds one of its request's stop strings."""
    replies = [reply for _, reply in stopped_answers(server, server.subject.text_api)]
    if not replies:
        raise BeyondModel(_TOO_LITTLE)
    if not any(reply.ok for reply in replies):
        raise NotSupported(f"no request with a stop string is answered: {quote(replies[0])}")
    return "no answer holds one"


_TURN = r"<\|(im_end|eot_id|end_of_text)\|>|<end_of_(turn|utterance)>|<\uff5cend.of.sentence\uff5c>"
_END_OF_TURN = re.compile(_TURN)
# These have other uses too, so they count only as the very end of a finished answer.
_AT_THE_END = re.compile(rf"({_TURN}|<\|(endoftext|end|return)\|>|</s>|<eos>)\s*\Z")
# These ask for special tokens, or make the model write past its end.
_SHOWING = ("echo", "include_stop_str_in_output", "no_stop_trim", "min_tokens", "logit_bias")


def _holds_no_end_token(request: Asked, reply: Exchange) -> bool:
    endpoint = endpoint_named(request.api)
    if request.ignore_eos or endpoint.modality == "embedding":
        return False
    # A base model, a hot one or one in a grammar can spell a marker out of ordinary tokens.
    free = not (request.tools or request.schema or request.json_mode)
    continues = endpoint.modality == "text" and not endpoint.templated
    anywhere = free and not continues and request.temperature == 0
    for choice in reply.all_choices:
        found = _END_OF_TURN.search(choice.text) if anywhere else None
        if choice.finish_reason == "stop" and not request.stop:
            found = found or _AT_THE_END.search(choice.text)
        if not found:
            continue
        marker = found[0].strip()
        asked_for = request.field("skip_special_tokens") is False
        quoted = any(marker in str(request.field(k)) for k in (endpoint.fields.prompt, "system"))
        if asked_for or quoted or "<s>" in choice.text or any(map(request.field, _SHOWING)):
            return False
        raise Wrong(request.api, f"the text holds {marker}", reply, expected="no such token")
    return True


@check(group="api", needs={"text"}, every_reply=_holds_no_end_token, alone=False)
def no_end_token(server: Probe) -> str:
    """No reply's text holds the token that ends a turn."""
    samples_of(server, server.subject.text_api)
    return "no answer holds such a token"
