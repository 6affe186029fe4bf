"""Keeps the answers to fixed prompts with a run's results, for a baseline or a `diff`."""

import datetime
import hashlib

import msgspec

from servegate._checks.agreement import FixedAnswer
from servegate._checks.probe import Probe, fixture
from servegate._compare.greedy import scores
from servegate._records.request import Media
from servegate._records.snapshot import ALONE, Snapshot, as_line

_KEPT_RIVALS = 3


def keep_answer(server: Probe, answer: FixedAnswer, sent: str = ALONE) -> FixedAnswer:
    """Save its snapshot. It was `sent` alone, `IN_A_BATCH` or `FROM_THE_CACHE`."""
    request = answer.request
    # An image is known by what it shows, since encoders differ in their bytes.
    turns = [(turn.role, [_shown(part) for part in turn.parts]) for turn in request.messages]
    day = _day_in_template(server) if request.api == "chat" else ""
    asked = msgspec.msgpack.encode([request.api, request.max_tokens, turns, day])
    rows = [dict(list(row.items())[:_KEPT_RIVALS]) for row in scores(answer.reply)]
    name = answer.name if sent == ALONE else f"{answer.name} {sent}"
    snapshot = Snapshot(
        request=hashlib.sha256(asked).hexdigest()[:12],
        sent=sent,
        media=next((media.kind for media in request.media), None),
        prompt_tokens=answer.reply.prompt_tokens,
        text=answer.text,
        logprobs=list(map(as_line, rows)),
    )
    server.keep_snapshot(name, snapshot)
    return answer


def _shown(part: str | Media) -> str | bytes | None:
    if isinstance(part, str):
        return part
    return part.content if part.kind == "image" else part.data


@fixture
def _day_in_template(server: Probe) -> str:
    """What tells today's prompts from tomorrow's, if the chat template holds the date."""
    today, client = datetime.date.today(), server.client
    if rendering := server.engine.arithmetic.rendering:
        body = {"model": client.target.model, "messages": [{"role": "user", "content": "Hello"}]}
        match client.post(rendering[0], body | dict(rendering[1])).json():
            case {"prompt": str() as pieces} | {"token_strs": list() as pieces}:
                text = "".join(map(str, pieces))
                return text if str(today.year) in text else ""
    folder = server.live.model_folder
    files = [*folder.glob("chat_template.*"), folder / "tokenizer_config.json"] if folder else []
    files = [server.spec.chat_template] if server.spec.chat_template else files
    dated = any(file.is_file() and b"strftime_now" in file.read_bytes() for file in files)
    return today.isoformat() if dated else ""
