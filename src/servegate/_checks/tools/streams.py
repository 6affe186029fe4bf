"""The events in which calls and reasoning are streamed, on each API."""

from contextlib import suppress

from servegate._checks.tools._scenes import unless_tools_only
from servegate._checks.tools._sending import on_api, on_this_api
from servegate._checks.tools.calls import calls_played, text_played
from servegate._checks.tools.reasoning import reasoning_played
from servegate.extend import (
    NotSupported,
    Probe,
    Subject,
    Verdicts,
    Wrong,
    check,
    parrot_of,
    stream_faults,
)

# On chat the pieces of a call are the parser's own. All else treats every family alike.
_OF_THE_PARSER = ("no_index", "call_skipped", "opening", "id_changed", "arguments_not_text")


def _apis(subject: Subject) -> list[str]:
    return [api for api in unless_tools_only(subject) if api in ("chat", "responses", "messages")]


@check(group="tools", needs={"parrot"}, each=_apis, alone=False)
def call_streams(server: Probe) -> Verdicts:
    """Streams of calls and reasoning keep their API's rules: each call opens once, keeps its id,
    and closes with what its pieces add up to."""
    sent = [*on_this_api(server, calls_played(server)), *on_api(text_played(server), server.api)]
    # `reasoning_split` says why there are none.
    with suppress(NotSupported, Wrong):
        sent += on_api(reasoning_played(server), server.api)
    streams = [reply for one, reply in sent if one.request.stream and reply.ok]
    if not any(reply.tool_calls for reply in streams):
        raise NotSupported("no stream had a call")
    # Which of two choices begins first is a race on some engines, which must decide no verdict.
    faults = [one for code, one in stream_faults(streams).items() if code != "choice_skipped"]
    for wrong in (one for one in faults if one.code in _OF_THE_PARSER):
        wrong.code = f"{parrot_of(server).style.name}.{wrong.code}"
    return faults or f"{len(streams)} streams are well formed"
