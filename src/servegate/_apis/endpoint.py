"""An endpoint: all that differs from one API to the next. Each has a module of its own."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal

from msgspec import Struct

from servegate._apis.bodies import Fields, json_body
from servegate._apis.payload import Asked
from servegate._apis.reader import Reader
from servegate._apis.rules import Events, Faults, Schema, raises_in_openai
from servegate._apis.values import read_count, read_number, read_strings
from servegate._records.exchange import Exchange
from servegate._records.request import Dialect, Media, Request

# The fields of a `Request` that only some endpoints can express.
OPTIONS = ("top_p", "seed", "n", "stop", "tools", "tool_choice", "schema", "json_mode")
MEDIA = ("image", "video", "audio")
# These have one name wherever they are taken, and go into a body as they are.
SETTINGS = (
    *("top_k", "min_p", "min_tokens", "logit_bias"),
    *("presence_penalty", "frequency_penalty", "repetition_penalty"),
)
FEATURES = (*OPTIONS, *MEDIA, *SETTINGS, "logprobs")

# An answer came to its own end, was cut off by its budget, or met a stop string.
Ending = Literal["finished", "cut", "stopped"]


class FieldNames(Struct, frozen=True, kw_only=True):
    """What a body calls its top-level fields. None: it has no such field."""

    prompt: str
    # Each name of the token budget. Where a body has several, the last wins.
    budgets: tuple[str, ...] = ("max_tokens",)
    stop: str | None = "stop"
    stream: str | None = "stream"
    temperature: str | None = "temperature"
    # The field without which a stream has no usage.
    usage: str | None = None


class Endings(Struct, frozen=True, kw_only=True):
    """An API's word for each `Ending`, and the field of an exchange that holds it."""

    finished: str = "stop"
    cut: str = "length"
    stopped: str = "stop"
    field: Literal["native_finish", "finish_reason"] = "native_finish"
    # Whether a reply must say which stop string it met.
    names_stop_string: bool = False

    def word(self, ending: Ending, reply: Exchange) -> str:
        """What `reply` must have in `field`, if it ended in this way."""
        return {"finished": self.finished, "cut": self.cut, "stopped": self.stopped}[ending]


class Endpoint(Struct, frozen=True, kw_only=True):
    """A route that answers prompts. Checks and cases go by what it says of itself."""

    # As in a case's `api`, and in the part of a finding.
    name: str
    path: str
    # As in "the Messages API".
    title: str
    fields: FieldNames
    modality: Literal["text", "embedding", "transcription", "raw"] = "text"
    # Whether the server renders its prompt with the model's chat template.
    templated: bool = False

    # The FEATURES that the API defines, and those that only some engines add to it. Both are sent
    # on request, but a server owes only the first. Any other option or medium is refused.
    takes: frozenset[str] = frozenset()
    additions: frozenset[str] = frozenset()
    # What a body with no budget means.
    without_budget: Literal["unlimited", "default", "refused"] = "unlimited"
    # Its maker refuses a smaller budget. Engines take one, and gateways may refuse or raise it.
    least_budget: int = 1
    # Whether one stop string may come without a list around it.
    bare_stop: bool = False
    max_temperature: float = 2.0

    # A request as the fields of a body, given the model's name and the engine's dialect.
    write: Callable[[Request, str, Dialect], dict[str, Any]]
    # The fields that ask for logprobs, with so many top tokens.
    write_logprobs: Callable[[int], dict[str, Any]] = lambda top: {"logprobs": top}
    # The fields as a content type and bytes.
    body: Callable[[Fields], tuple[str, bytes]] = json_body
    headers: Mapping[str, str] = {}
    # A header that carries the API key, beside Authorization.
    key_header: str | None = None

    # Reading a body back: the fields of `Asked` that `fields` does not name, and a prompt that is
    # more than a string or a list of them. Neither may raise, whatever the body holds.
    read_settings: Callable[[Fields], dict[str, Any]] | None = None
    read_prompt: Callable[[Fields], Iterator[str | Media]] | None = None

    reader: type[Reader]
    endings: Endings = Endings()
    # What a unary reply of plain text must hold, and each event of a streamed one.
    reply_schema: Schema = None
    event_schema: Schema = None
    # The faults in a stream of plain text, given whether it asked for usage.
    stream_rules: Callable[[Events, bool], Faults] | None = None
    # The faults in any stream, whatever was asked.
    stream_invariants: Callable[[Events], Faults] | None = None
    # Whether a stream reports an error in a form that the API's own client notices.
    tells_error: Callable[[Events], bool] = raises_in_openai
    # Fields that spoil a good body, by the mistake's name, beyond those that every API can have.
    mistakes: Mapping[str, Fields] = {}

    def accepts(self, feature: str) -> bool:
        """Whether a request may have it: the API defines it, or engines add it."""
        return feature in self.takes or feature in self.additions

    def asked(self, fields: Fields) -> Asked:
        """What a body asks for."""
        names, budget = self.fields, None
        for name in names.budgets:
            if (value := fields.get(name)) is not None:
                budget = value
        settings: dict[str, Any] = {
            "stream": names.stream is not None and fields.get(names.stream) is True,
            "max_tokens": read_count(budget),
            "ignore_eos": fields.get("ignore_eos") is True,
        }
        if names.stop and (stop := fields.get(names.stop)):
            settings["stop"] = read_strings(stop)
        if names.temperature:
            settings["temperature"] = read_number(fields.get(names.temperature))
        if self.read_settings:
            settings |= self.read_settings(fields)
        return Asked(api=self.name, **settings)

    def parts(self, fields: Fields) -> Iterator[str | Media]:
        """The text and the media of a body's prompt, in order."""
        if self.read_prompt:
            return self.read_prompt(fields)
        return iter(read_strings(fields.get(self.fields.prompt)))
