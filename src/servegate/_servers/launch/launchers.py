"""The launchers by name."""

from collections.abc import Callable, Mapping

from servegate._models.model import model_of
from servegate._servers.launch.container import from_container
from servegate._servers.launch.gguf import with_gguf
from servegate._servers.launch.launcher import LaunchRequest, Prepared
from servegate._servers.launch.parrot import with_parrot
from servegate._servers.launch.program import from_binary, from_command, from_conda
from servegate._servers.launch.python import from_python, from_uv
from servegate._servers.releases import LauncherName

_LAUNCHERS: Mapping[LauncherName, Callable[[LaunchRequest], Prepared]] = {
    "command": from_command,
    "binary": from_binary,
    "container": from_container,
    "conda": from_conda,
    "uv": from_uv,
    "python": from_python,
}


def prepare(name: LauncherName, request: LaunchRequest) -> Prepared:
    """Build or convert the model, and install the engine. Nothing is started."""
    if model_of(request.spec).built_as == "parrot":
        request = with_parrot(request)
    return _LAUNCHERS[name](with_gguf(request))
