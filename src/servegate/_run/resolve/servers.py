"""Refusing a server that could not run, whether it is a single one or a pair."""

from servegate._plan.servers import Server
from servegate._servers.validate import validate_server
from servegate._servers.workspace import Workspace


def validate(spec: Server, workspace: Workspace | None = None) -> None:
    """Raise UsageError for settings that cannot work or would be ignored."""
    if spec.pair:
        from servegate._run.pair.servers import validate_pair

        validate_pair(spec, workspace)
    else:
        validate_server(spec, workspace)
