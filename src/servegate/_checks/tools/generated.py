"""Gives this group's scenes to the group `generated`, which compares their whole replies."""

from collections.abc import Iterator
from contextlib import suppress

from servegate._checks.tools._scenes import offered, tool_apis
from servegate._checks.tools.broken_calls import cut_scenes, malformed_scenes
from servegate._checks.tools.calls import call_scenes, text_scenes
from servegate._checks.tools.reasoning import scenes_with_calls, scenes_without_calls
from servegate.extend import Probe, Scenario, Unwritable, offers_scenes, parrot_of


@offers_scenes(tool_apis)
def tools(server: Probe) -> Iterator[Scenario]:
    parrot = parrot_of(server)
    plans = [call_scenes, text_scenes, cut_scenes, malformed_scenes]
    plans += [scenes_without_calls, scenes_with_calls] if parrot.style.thinking else []
    for plan in plans:
        with suppress(Unwritable):
            for scene in plan(server):
                fields = {"tools": offered(scene), **scene.fields}
                if server.api == "chat" or "n" not in fields:
                    said = parrot.say(scene.turn, server.api, before=scene.before, **fields)
                    yield Scenario(scene.name, said.request)
