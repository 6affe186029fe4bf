from servegate._apis.asked import Asked
from servegate._checks.api._samples import samples_of
from servegate._checks.define import check
from servegate._checks.outcomes import NotSupported, Wrong
from servegate._checks.probe import Probe
from servegate._records.exchange import Exchange

# No context, and no server's own cap on output, is this small.
_SMALLEST_CONTEXT, _SMALLEST_CAP = 250, 16


def _agrees(request: Asked, reply: Exchange) -> bool:
    budget, count = request.max_tokens, reply.output_tokens
    # Usage does not say how several choices share it.
    if not budget or count is None or request.n > 1 or reply.choices:
        return False
    roomy = (reply.prompt_tokens or _SMALLEST_CONTEXT) + count < _SMALLEST_CONTEXT
    if reply.finish_reason == "length" and count < min(budget, _SMALLEST_CAP) and roomy:
        message = f"it says that it was cut, after {count} of its {budget} tokens"
        raise Wrong(f"{request.api}.length", message, reply, faulty={"finish_reason": None})
    # An end token has no text, so where every token of the budget brought some, none came. A stop
    # or a grammar can end an answer without one.
    other_end = request.stop or request.schema or request.json_mode or request.tools
    spent = reply.finish_reason == "stop" and reply.chunks == count == budget
    if spent and not other_end and not any(map(request.field, _OTHER_ENDS)):
        message = f"it says that it finished, and all {budget} tokens of its budget were text"
        raise Wrong(f"{request.api}.stop", message, reply, faulty={"finish_reason": "length"})
    return True


_OTHER_ENDS = (
    *("stop_token_ids", "include_stop_str_in_output", "no_stop_trim", "echo"),
    *("grammar", "structured_outputs", "regex", "ebnf", "json_schema", "guided_choice"),
)


@check(group="api", needs={"text"}, every_reply=_agrees)
def finish_reason(server: Probe) -> str:
    """Each reply's finish reason agrees with its budget."""
    if samples_of(server, server.site.subject.text_api).plain.unary.output_tokens is None:
        raise NotSupported("the server sends no usage")
    return "it agrees with the budget in whole answers and cut ones"
