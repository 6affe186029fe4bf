from servegate._apis.asked import Asked
from servegate._checks.api.stop_strings import TOO_LITTLE, stops_sent
from servegate._checks.define import check
from servegate._checks.outcomes import BeyondModel, NotSupported, Wrong, quote
from servegate._checks.probe import Probe
from servegate._records.exchange import Exchange

# These keep the stop string, or hold the search for one back.
_KEEPING = ("echo", "include_stop_str_in_output", "no_stop_trim", "min_tokens", "use_beam_search")


def _holds_none(request: Asked, reply: Exchange) -> bool:
    # Responses has no stop strings, so a server may ignore them there.
    if not request.stop or request.api == "responses" or any(map(request.field, _KEEPING)):
        return False
    # Text on both sides of a call is joined, which can spell what was never generated.
    for choice in (choice for choice in reply.all_choices if not choice.tool_calls):
        if found := next((stop for stop in request.stop if stop in choice.text), None):
            message = f"the stop string {found!r} is in the text"
            code = request.api + ".not_a_list" * isinstance(request.field("stop"), str)
            raise Wrong(code, message, reply, expected="the text before it")
    return True


@check(group="api", needs={"text"}, every_reply=_holds_none)
def no_stop_string(server: Probe) -> str:
    """No reply's text holds one of its request's stop strings."""
    on_text_api = Probe(server.site, "no_stop_string", server.site.subject.text_api)
    replies = [reply for _, reply in stops_sent(on_text_api)]
    if not replies:
        raise BeyondModel(TOO_LITTLE)
    if not any(reply.ok for reply in replies):
        raise NotSupported(f"no request with a stop string is answered: {quote(replies[0])}")
    return "no answer holds one"
