from servegate._checks.define import check
from servegate._checks.numbers import Reading
from servegate._checks.outcomes import BeyondModel, Wrong, quote
from servegate._checks.probe import PADDING, Probe
from servegate._records.request import Request

_ROUNDS = 3


@check(group="basic", area="text", needs={"text", "real_model"})
def batch(server: Probe) -> str:
    """Concurrent text requests of mixed lengths each get their own answer.

    A miss counts only if the same prompt is right alone, three times with new numbers.
    """
    readings: list[Reading] = []
    for _ in range(_ROUNDS):
        requests = [_echo(server, padding) for padding in (0, 1, 3, 8)]
        replies = server.ask_together(requests, "a concurrent text request")
        latest = [Reading((str(reply.expected),), reply) for reply in replies]
        readings += latest
        for reading in latest:
            if number := reading.foreign(server.numbers.issued):
                message = f"a request in a batch got {number}, another request's number"
                raise Wrong("crossed", message, reading.exchange, expected=reading.numbers[0])
        misses = [pair for pair in zip(requests, latest, strict=True) if not pair[1].right]
        if not misses:
            break
        request, missed = misses[0]
        alone = server.ask(request, "a text request")
        if not Reading(missed.numbers, alone).right:
            break
    else:
        message = f"a prompt was right alone and wrong in a batch, {_ROUNDS} times running"
        expected = f"{quote(alone)}, as alone in {alone.id}"
        raise Wrong("wrong_in_batch", message, missed.exchange, expected=expected)
    right = sum(reading.right for reading in readings)
    share = f"{right} of {len(readings)} concurrent requests repeated their own number"
    if right < len(readings) / 2:
        raise BeyondModel(f"only {share}, which is too little to tell answers apart")
    return f"{share}, and none another's"


def _echo(server: Probe, padding: int) -> Request:
    number = server.numbers.draw()
    text = f'{PADDING * padding}Repeat the number {number}. Say only "{number}".'
    return server.request(text, tokens=16, stream=True, expected=number)
