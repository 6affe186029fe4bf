from collections.abc import Iterator

import msgspec

from servegate._apis.apis import encode
from servegate._apis.asked import Asked, read_events
from servegate._checks.api._samples import samples_of, text_apis
from servegate._checks.api._streams import IN_PLAIN_TEXT, in_any_choices
from servegate._checks.define import Said, check
from servegate._checks.outcomes import NotSupported, Wrong, quote, unanswered, unsupported
from servegate._checks.probe import Probe
from servegate._engines.openai import OPENAI
from servegate._records.exchange import Exchange
from servegate._records.request import RawRequest, Request


def _one_id_and_finish(request: Asked, reply: Exchange) -> bool:
    # Only a probe keeps its raw reply.
    if not (request.stream and reply.raw_reply and request.api in ("chat", "completion")):
        return False
    for code, words in in_any_choices(read_events(reply.raw_reply)):
        raise _fault(f"{request.api}.{code}", words, reply)
    return True


@check(group="api", needs={"text"}, each=text_apis, every_reply=_one_id_and_finish)
def stream_form(server: Probe) -> Iterator[Said]:
    """A stream is well formed: one id, one finish, its events in order, and usage last and only
    if asked."""
    samples = samples_of(server)
    streams = [(samples.plain.streamed, True), (samples.cut.streamed, True)]
    if unsupported(first := samples.plain.streamed):
        raise NotSupported(f"not supported: {quote(first)}", first)
    if not first.ok:
        raise unanswered("a streamed question", first)
    if samples.api in ("chat", "completion"):
        bare = _without_options(server, samples.answer.asking(stream=True, max_tokens=2))
        streams.append((server.ask(bare, "a stream with no options"), False))
    faults = {
        code: _fault(code, words, reply)
        for reply, wants_usage in streams
        if reply.ok
        for code, words in IN_PLAIN_TEXT[samples.api](read_events(reply.raw_reply), wants_usage)
    }
    counts = samples.plain.unary.output_tokens is not None and server.engine.name != OPENAI.name
    if counts and first.output_tokens is None:
        faults["no_usage"] = _fault("no_usage", "it has no usage", first)
    yield from faults.values() or [f"{len(streams)} streams are well formed"]


def _without_options(server: Probe, request: Request) -> RawRequest:
    payload = encode(request, server.site.client.target.model, server.engine.dialect)
    fields = msgspec.json.decode(payload.body)
    del fields["stream_options"]
    return RawRequest(payload.path, msgspec.json.encode(fields), allow_empty=True)


def _fault(code: str, words: str, reply: Exchange) -> Wrong:
    message = f"a stream is malformed: {words}"
    return Wrong(code, message, reply, expected="a well-formed stream", received=words)
