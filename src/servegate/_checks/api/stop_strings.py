import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from servegate._checks.answers import Answer, scripted
from servegate._checks.api._samples import CUT, Samples, text_apis
from servegate._checks.api._trials import Trial, WrongEnding, across_apis, ended, insist, verdicts
from servegate._checks.define import Said, check
from servegate._checks.needs import Subject
from servegate._checks.outcomes import BeyondModel, Wrong
from servegate._checks.probe import Probe
from servegate._records.exchange import Exchange
from servegate._records.request import Api

# It completes no match: no answer of ours has it.
_NEVER = "§§"
# A trained model is slow, so its further APIs get these alone.
_ESSENTIAL = ("across", "near_miss", "held_at_cut")
TOO_LITTLE = "the model reasons first, is a miniature, or says too little to stop"


def _apis(subject: Subject) -> list[Api]:
    """Responses has no stop strings."""
    return [api for api in text_apis(subject) if api != "responses"]


def _plan(server: Probe, samples: Samples) -> Iterator[Trial]:
    # Engines differ on whether a stop string can end the reasoning.
    if samples.answer.reply.reasoning or not samples.comparable:
        return
    every = samples.answer.exact or samples.api == server.site.subject.text_api
    for trial in _trials(samples):
        if every or trial.name in _ESSENTIAL:
            yield from trial.both_ways()


def _trials(samples: Samples) -> Iterator[Trial]:
    answer, text = samples.answer, samples.answer.text.strip()
    # Two letters on each side of a gap between words, where every tokenizer starts a token.
    gaps = [m[0] for m in re.finditer(r"\w\w\W+\w\w", text) if text.index(m[0]) > 0]
    if gaps:
        yield _stopped("across", answer, gaps[0])
    if gaps[1:]:
        yield _stopped("several", answer, _NEVER, gaps[-1], gaps[0], "\n" + _NEVER)
    if inside := re.search(r"(?<=\w\w)\w\w(?=\w)", text):
        yield _stopped("within", answer, inside[0])
    if gaps and samples.api != "messages":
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


stops_sent = across_apis(_apis, _plan)


@check(group="api", needs={"text"}, each=_apis)
def stop_strings(server: Probe) -> Iterator[Said]:
    """An answer ends just before its first stop string, within a token or across several. Text
    that only begins like one is not lost."""
    return verdicts(server, stops_sent(server), BeyondModel(TOO_LITTLE))


def _stopped(name: str, answer: Answer, *stops: str, bare: bool = False) -> Trial:
    request = answer.asking(stop=stops)
    if bare:
        request.extra_body["stop"] = stops[0]
    first = min((stop for stop in stops if stop in answer.text), key=answer.text.index)
    before = answer.text[: answer.text.index(first)]

    def evident(reply: Exchange) -> None:
        if found := min((s for s in stops if s in reply.text), key=reply.text.index, default=None):
            message = f"the stop string {found!r} is in the text"
            shown: dict[str, Any] = {"expected": repr(before), "received": repr(reply.text)}
            # No token spans a gap between words, so text after one shows that it did not stop.
            if re.search(r"\s\S", reply.text.partition(found)[2]):
                raise Wrong("went_on", message, reply, **shown)
            raise WrongEnding("stopped", "kept", message, reply, **shown)
        if reply.text.strip() == before.strip():
            ended(reply, "stop", by_stop_string=True)
            if reply.stop_sequence or reply.api == "messages":
                insist(reply, "stop_sequence", "it names another match", stop_sequence=first)

    def relative(reply: Exchange) -> None:
        insist(reply, "text", f"the text does not end just before {first!r}", text=before)

    return Trial(name, request, evident, relative, answer)


def _missed(name: str, answer: Answer, finished: bool, *stops: str) -> Trial:
    request = answer.asking(stop=stops)
    held = stops[-1].removesuffix(_NEVER)
    return Trial(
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
            raise WrongEnding("held_at_cut", "lost", message, reply, expected=repr(answer.text))
        insist(reply, "lost", message, text=answer.text)


def _all_of(answer: Answer, finished: bool, reply: Exchange) -> None:
    insist(reply, "text", "no stop string matches, and the text is another", text=answer.text)
    if finished or reply.max_tokens == CUT:
        ended(reply, "stop" if finished else "length")
