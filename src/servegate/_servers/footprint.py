"""What a server takes of the machine, which decides whether others may start beside it."""

import math
import re
from pathlib import Path

from servegate._models.files import cached_folder, weight_bytes
from servegate._plan.servers import Server, resolved
from servegate._servers.configure import asked_config, plan_config
from servegate._servers.releases import launch_of

# With a flag or a variable like these, the plan sizes the server or gives it a fixed port.
_OWN_DEMANDS = re.compile(r"(?i)cache|mem|len\b|ctx|block|parallel|port\b|kv|specul|draft")


def can_share(spec: Server) -> bool:
    """Whether servegate launches it on a CPU, with a size and a patience of its own choosing."""
    if not spec.managed or spec.command or spec.pair or spec.build or spec.gpus:
        return False
    if spec.container_name or spec.context_length or spec.start_timeout < Server().start_timeout:
        return False
    given = [
        *(plan_config if resolved(spec).is_of_settings else asked_config)(spec).names,
        *spec.env,
    ]
    return not any(map(_OWN_DEMANDS.search, given))


def sleeps(spec: Server) -> bool:
    """Whether it takes no CPU while it waits for requests. A plugin might."""
    return launch_of(spec).sleeps and not (spec.source and spec.source.packages)


def expected_gib(spec: Server, model: Path | None) -> float:
    """Its memory, with room to turn the weights into float32. Infinite if those are not here."""
    model = model or cached_folder(spec.model or "", spec.revision)
    weights = weight_bytes(model) if model else 0
    return launch_of(spec).memory_gib + 2 * weights / 2**30 if weights else math.inf
