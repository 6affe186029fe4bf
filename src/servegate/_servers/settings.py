"""The old form."""

from collections.abc import Mapping, Sequence

from servegate._servers.config import ServerConfig
from servegate._servers.secrets import remember_secrets

__all__ = ["given_flags", "remember_secrets"]


def given_flags(args: Sequence[str], aliases: Mapping[str, str]) -> dict[str, str | None]:
    return ServerConfig.parse(args, None, aliases).values
