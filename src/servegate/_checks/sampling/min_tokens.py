from servegate._checks.batches import served
from servegate._checks.define import check
from servegate._checks.outcomes import Untestable, Wrong
from servegate._checks.parrot import RUNNER_UP, script_tokens
from servegate._checks.probe import Probe
from servegate._checks.sampling._settings import OPENAI_APIS, asking, if_owed, written

_SCRIPT = "The sky is blue"
_QUESTION = "What is the capital of France?"
_LEAST = 12


@check(
    group="sampling",
    needs={"text"},
    # A trained model seldom ends a completion soon.
    each=lambda subject: OPENAI_APIS(subject)[: 2 if subject.parrot else 1],
)
def min_tokens(server: Probe) -> str:
    """`min_tokens` holds back the end of an answer: on the parrot, for exactly that long."""
    with if_owed(server, "min_tokens"):
        return _exactly(server) if server.site.subject.parrot else _on_any_model(server)


def _exactly(server: Probe) -> str:
    own = script_tokens(server, _SCRIPT)
    beyond = (5, 1, 0)
    requests = [
        asking(server, _SCRIPT, "", "", min_tokens=own + more, stream=more == 1) for more in beyond
    ]
    requests.append(asking(server, _SCRIPT, "", ""))
    replies = served(server.send_together(requests), "min_tokens")
    for more, reply in zip((*beyond, 0), replies, strict=True):
        if (written(reply), reply.finish_reason) != (right := _SCRIPT + RUNNER_UP * more, "stop"):
            code = "ignored" if written(replies[0]) == _SCRIPT else "length"
            message = f"an answer of {own} tokens must go on for {more} more, and then stop"
            raise Wrong(code, message, reply, expected=f'"{right}"')
    return "the end is held back for exactly min_tokens"


def _on_any_model(server: Probe) -> str:
    requests = [
        asking(server, "", _QUESTION, "Goodbye.\n\nTHE END", max_tokens=_LEAST, **fields)
        for fields in ({}, {"min_tokens": _LEAST})
    ]
    free, held = served(server.send_together(requests), "min_tokens")
    if held.output_tokens is not None and held.output_tokens < _LEAST:
        raise Wrong(
            "ignored",
            f"with min_tokens {_LEAST}, the answer ends after {held.output_tokens}",
            held,
            expected=f"{_LEAST} tokens",
            faulty={"output_tokens": _LEAST},
        )
    if None in (free.output_tokens, held.output_tokens) or free.output_tokens == held.output_tokens:
        raise Untestable("the answer was not seen to end early even without it", free)
    return f"an answer of {free.output_tokens} tokens goes on to {held.output_tokens}"
