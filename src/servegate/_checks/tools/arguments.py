"""What holds of the calls in any reply."""

import json

from servegate._checks.tools._exact import shown
from servegate._checks.tools._scenes import OURS
from servegate.extend import Asked, Choice, Exchange, Named, Wrong, misfit, reply_check, way


@reply_check(group="tools")
def tool_arguments(request: Asked, reply: Exchange) -> bool:
    """In every reply, arguments are JSON, a forced call's tool exists, and a strict one's fit."""
    if is_probe(request):
        return False
    whole = [one for one in reply.all_choices if one.tool_calls and ended(request, reply, one)]
    for choice in whole:
        if fault := misfit_call(request, choice):
            code, message = fault
            raise Wrong(
                f"{request.api}.{way(request)}.{code}",
                message,
                reply,
                received=shown(choice.tool_calls),
                faulty={"tool_calls": None},
            )
    return bool(whole)


def is_probe(request: Asked) -> bool:
    """Whether a check of this group sent the request. It knows the script, and judges the reply."""
    return any(tool.description == OURS for tool in request.tools)


def ended(request: Asked, reply: Exchange, choice: Choice) -> bool:
    """Whether the model ended this answer itself: no budget, filter or stop string did."""
    cut_short = request.stop or request.ignore_eos or spent(reply)
    return choice.finish_reason in ("stop", "tool_calls") and not cut_short


def spent(reply: Exchange) -> bool:
    """Whether the budget is used up. Not every API of every engine says so by its finish reason."""
    return reply.max_tokens is not None and (reply.output_tokens or 0) >= reply.max_tokens * reply.n


def misfit_call(request: Asked, choice: Choice) -> tuple[str, str] | None:
    """The code and the words for a fault of the server's in these calls.

    A model may invent a tool or an argument. That is the server's fault only where the request
    made it promise otherwise: for the name by forcing a call, and for arguments with `strict`.
    """
    tools = {tool.name: tool for tool in request.tools}
    forced = request.tool_choice == "required" or isinstance(request.tool_choice, Named)
    for call in choice.tool_calls:
        tool = tools.get(call.name)
        if tool is None:
            if tools and (forced or all(one.strict for one in request.tools)):
                return "unknown_tool", f"the reply calls {call.name!r}, which was not offered"
        elif why := misfit(call.arguments, None):
            return "not_json", f"the arguments of {call.name} are no JSON object, since {why}"
        elif tool.strict and (why := misfit(call.arguments, tool.parameters or None)):
            code = "schema" if misfit(_trimmed(call.arguments), tool.parameters) else "padded"
            return code, f"the arguments of the strict tool {call.name} do not fit: {why}"
    return None


def _trimmed(arguments: str) -> str:
    """A grammar may allow white space around a value, which the parser then fails to remove."""
    given = json.loads(arguments).items()
    return json.dumps({key: one.strip() if isinstance(one, str) else one for key, one in given})
