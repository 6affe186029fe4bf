"""An endpoint as another package would add it, in one file. No word of it is OpenAI's."""

from servegate.extend import Delta, Endings, Endpoint, FieldNames, json_reader

_ENDS = {"eos": "stop", "limit": "length", "stop_word": "stop"}


def write(request, model, dialect):
    fields = {"model": model, "inputs": request.text, "streaming": request.stream}
    fields |= {"max_new_tokens": request.max_tokens, "temperature": request.temperature}
    return fields | {"stop_words": request.stop, "ignore_eos": request.ignore_eos}


def read(document):
    end, tokens = document.get("end"), document.get("tokens", {})
    return Delta(
        text=document["output"],
        finish_reason=_ENDS.get(end, end),
        native_finish=end,
        prompt_tokens=tokens.get("in"),
        output_tokens=tokens.get("out"),
    )


def stream_rules(events, wants_usage):
    if [place for place, (_, event) in enumerate(events) if "end" in event] != [len(events) - 1]:
        yield "end", "its last event is not the only one with `end`"


GENERATE = Endpoint(
    name="generate",
    path="/generate",
    title="Generate",
    fields=FieldNames(
        prompt="inputs", budgets=("max_new_tokens",), stop="stop_words", stream="streaming"
    ),
    takes=frozenset({"stop"}),
    write=write,
    reader=json_reader(read),
    endings=Endings(finished="eos", cut="limit", stopped="stop_word"),
    reply_schema={"id": str, "output": str, "end": set(_ENDS)},
    event_schema={"id": str, "output": str},
    stream_rules=stream_rules,
)
