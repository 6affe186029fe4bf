"""Ports on loopback."""

import socket

from servegate._records.errors import RunnerError

LOOPBACK = "127.0.0.1"


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])


def port_in_use(port: int) -> bool:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        return True
    return False


def claim_port(wanted: int | None) -> int:
    """The wanted port, or any free one. Whatever holds a taken port would be tested instead."""
    if wanted and port_in_use(wanted):
        raise RunnerError(
            f"port {wanted} is taken. Stop what holds it, or leave the choice of port to servegate."
        )
    return wanted or free_port()
