from support.own_machine import own_machine  # noqa: F401
