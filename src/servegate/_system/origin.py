"""Tells whether two runs asked the same server."""

import hashlib

import msgspec

from servegate._records.run import ServerResult
from servegate._system.secrets import redact


def origin_of(server: ServerResult, command: str | None = None) -> str:
    """A digest of all that tells this server from another."""
    place = server.url if server.launcher == "url" else redact(command or "")
    build = (server.engine, server.version, server.image_digest, server.dependencies)
    facts = msgspec.json.encode([place, *build, server.args, server.env], order="sorted")
    return hashlib.sha256(facts).hexdigest()[:12]
