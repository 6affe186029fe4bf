"""One choice of a reply, while its pieces are still arriving."""

from dataclasses import dataclass, field

from servegate._records.exchange import Choice, Exchange, TokenChoice, ToolCall


@dataclass(slots=True)
class CallDraft:
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    # The arguments as a whole, which count only if no piece of them is streamed.
    whole: str = ""


class Draft:
    # Defaults on the class make a draft cheap, as one is made for every request of a load.
    finish: str | None = None
    native_finish: str | None = None
    stop_sequence: str | None = None

    def __init__(self) -> None:
        self.text: list[str] = []
        self.reasoning: list[str] = []
        self.calls: dict[int, CallDraft] = {}
        self.logprobs: list[TokenChoice] = []
        self.token_ids: list[int] = []

    def write_to(self, record: Exchange | Choice) -> None:
        record.text, record.reasoning = "".join(self.text), "".join(self.reasoning)
        record.finish_reason, record.native_finish = self.finish, self.native_finish
        record.stop_sequence = self.stop_sequence
        record.logprobs, record.token_ids = self.logprobs or None, self.token_ids or None
        if self.calls:
            record.tool_calls = [
                ToolCall(call.id, call.name, "".join(call.pieces) or call.whole, index)
                for index, call in sorted(self.calls.items())
            ]

    def has_output(self) -> bool:
        output = "".join(self.text + self.reasoning)
        # White space is how many answers begin, so it is output when the limit cut it off.
        return bool(output.strip() or (output and self.finish == "length") or self.calls)
