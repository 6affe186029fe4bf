"""`parrot_prompts`, for callers that have not moved to `ParrotDriver` yet."""

from collections.abc import Iterable

from servegate._checks.parrot_prompts import CannotScript as CannotAim
from servegate._checks.parrot_prompts import ParrotPrompts, Send, read_ruler, ruler, words_in
from servegate._plan.servers import Server
from servegate._traffic.client.client import Client

__all__ = ["Aimer", "CannotAim", "read_ruler", "ruler", "words_in"]


class Aimer(ParrotPrompts):
    def __init__(self, client: Client, send: Send, markers: Iterable[str]) -> None:
        from servegate._models.family import families
        from servegate._plan.servers import Parrot

        name = next(key for key, one in families().items() if one.markers == tuple(markers))
        super().__init__(Server(parrot=Parrot(calls=name)), client, send)

    meet = ParrotPrompts.measure
    aim = ParrotPrompts.requests
