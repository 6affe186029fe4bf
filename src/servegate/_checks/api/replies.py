"""A stream says what the unary reply does, and both have the form that their API promises."""

from collections.abc import Iterator
from functools import partial

import msgspec
from msgspec.structs import replace

from servegate._checks.api.judges import insist
from servegate._checks.api.samples import TEXT_APIS, samples_of
from servegate.extend import (
    Answer,
    Asked,
    Exchange,
    NotSupported,
    Probe,
    RawRequest,
    Request,
    Said,
    Scenario,
    Wrong,
    check,
    endpoint_named,
    judge_scenarios,
    load_leniently,
    malformed_stream,
    quote,
    read_events,
    scripted,
    stream_faults,
    unanswered,
    unless_exact,
    unsupported,
    violations,
)


@check(group="api", needs={"text"}, each=TEXT_APIS, alone=unless_exact)
def stream_text(server: Probe) -> Iterator[Said]:
    """Streamed text equals unary text: whole, cut short, and outside ASCII."""
    samples = samples_of(server)
    if not samples.comparable:
        raise NotSupported("a miniature's text is too unsteady to compare")
    sent: list[tuple[Scenario, Exchange]] = []
    for name in ("plain", "cut", "accents"):
        if (pair := getattr(samples, name)) is None:
            continue
        answer = Answer(pair.request, pair.unary, server.model.is_exact)
        if not pair.unary.ok:
            sent.append((Scenario(name, pair.request), pair.unary))
            continue
        if answer.exact and name != "cut":
            answer = scripted(pair.request, pair.unary, name)
            sent.append((Scenario(name, pair.request, partial(_same, answer)), pair.unary))
        request = replace(pair.request, stream=True)
        sent.append((Scenario(name, request, None, partial(_same, answer), answer), pair.streamed))
    return judge_scenarios(server, sent)


def _same(answer: Answer, reply: Exchange) -> None:
    right = answer.reply
    source = "the script" if answer.exact else f"that of the unary {right.id}"
    # A budget can end inside a character. An engine may show its start as U+FFFD, or hold it back.
    if reply.text.strip().rstrip("\ufffd") != right.text.strip().rstrip("\ufffd"):
        insist(reply, "text", f"the text is not {source}", text=right.text)
    if reply.reasoning.strip() != right.reasoning.strip():
        message = f"the reasoning is not {source}"
        raise Wrong("reasoning", message, reply, expected=right.reasoning, received=reply.reasoning)
    for name in ("prompt_tokens", "output_tokens"):
        if None not in (getattr(reply, name), count := getattr(right, name)):
            message = f"the same text has another count of {name.replace('_', ' ')}"
            insist(reply, name, message, **{name: count})


def _one_id_and_finish(request: Asked, reply: Exchange) -> bool:
    invariants = endpoint_named(request.api).stream_invariants
    # Only a probe keeps its raw reply.
    if not (request.stream and reply.raw_reply and invariants):
        return False
    for code, words in invariants(read_events(reply.raw_reply)):
        raise malformed_stream(f"{request.api}.{code}", words, reply)
    return True


@check(group="api", needs={"text"}, each=TEXT_APIS, every_reply=_one_id_and_finish, alone=False)
def stream_form(server: Probe) -> Iterator[Said]:
    """A stream is well formed: one id, one finish, its events in order, and usage last and only
    if asked."""
    samples = samples_of(server)
    if unsupported(first := samples.plain.streamed):
        raise NotSupported(f"not supported: {quote(first)}", first)
    if not first.ok:
        raise unanswered("a streamed question", first)
    streams = [first, samples.cut.streamed]
    faults = stream_faults(streams)
    if option := server.endpoint.fields.usage:
        bare = _without(server, option, samples.answer.asking(stream=True, max_tokens=2))
        streams.append(server.ask(bare, "a stream with no options"))
        faults |= stream_faults(streams[-1:], wants_usage=False)
    counts = samples.plain.unary.output_tokens is not None and not server.engine.generic
    if counts and first.output_tokens is None:
        faults["no_usage"] = malformed_stream("no_usage", "it has no usage", first)
    yield from faults.values() or [f"{len(streams)} streams are well formed"]


def _without(server: Probe, option: str, request: Request) -> RawRequest:
    raw = server.raw(request)
    fields = msgspec.json.decode(raw.body)
    fields.pop(option, None)
    return replace(raw, body=msgspec.json.encode(fields), allow_empty=True)


@check(group="api", needs={"text"}, each=TEXT_APIS, alone=False)
def reply_schema(server: Probe) -> Iterator[Said]:
    """Replies and their events have the fields that the API's published schema requires."""
    samples = samples_of(server)
    pairs = (samples.plain, samples.cut)
    unary = schema_faults([pair.unary for pair in pairs], stream=False)
    streamed = schema_faults([pair.streamed for pair in pairs], stream=True)
    yield from (*unary, *streamed)
    if not (unary or streamed):
        yield "unary and streamed replies have every required field"


def schema_faults(replies: list[Exchange], *, stream: bool) -> list[Wrong]:
    """A fault for each field that some reply lacks, or has with a wrong value."""
    way, found = "streamed" if stream else "unary", dict[tuple[str, str], Exchange]()
    for reply in (reply for reply in replies if reply.ok and not reply.raw_clipped):
        raw, endpoint = reply.raw_reply or "", endpoint_named(reply.api)
        schema = endpoint.event_schema if stream else endpoint.reply_schema
        events = [event for _, event in read_events(raw) if event != "[DONE]"]
        for document in events if stream else [load_leniently(raw.encode())]:
            for violation in violations(schema, document):
                found.setdefault(violation, reply)
    return [
        Wrong(
            f"{way}.{how}.{path}",
            f"a {way} reply has {'no' if how == 'missing' else 'a wrong'} `{path}`",
            reply,
            expected="what the API's schema requires",
            received=how,
        )
        for (how, path), reply in found.items()
    ]
