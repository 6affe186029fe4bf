"""What the release under test makes of the flags and variables of the plan's `deployment`."""

from servegate._checks.probe import Probe, fixture
from servegate._servers.deployed_flags import refused_flags, unknown_variables


@fixture
def refusals_of_deployment(server: Probe) -> dict[str, str]:
    """Why it does not take each flag or variable that it does not."""
    ignored = unknown_variables(server.spec, server.live.python)
    refused = refused_flags(server.live.result.scope, server.spec)
    return refused | dict.fromkeys(ignored, "this release does not know it, and would ignore it")
