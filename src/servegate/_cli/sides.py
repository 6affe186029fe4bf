"""The flags by which `diff` and `ab` tell their two sides apart."""

from collections.abc import Callable
from typing import Any

import click

from servegate._cli.options import to_options
from servegate._records.errors import UsageError
from servegate._run.resolve.options import Options
from servegate._run.runner.ab import PAIRS

# Given once, each of these describes both sides. Given twice, the first side and then the second.
_SIDED = {
    "url": ("URL", "A running server."),
    "command": ("'CMD {port}'", "A command that starts a server."),
    "engine": ("NAME", "The engine."),
    "release": ("X", "A release of the engine."),
    "args": ("'FLAGS'", "Further flags for the engine."),
    "model": ("NAME", "The model."),
    "package": ("NAME", "The package that the engine comes from."),
}
Sided = dict[str, tuple[str, ...]]


def sided_options(function: Callable[..., None]) -> Callable[..., None]:
    for name, (metavar, text) in reversed(_SIDED.items()):
        function = click.option(f"--{name}", multiple=True, metavar=metavar, help=text)(function)
    return function


def _even(ctx: click.Context, param: click.Parameter, pairs: int) -> int:
    if pairs % 2:
        raise UsageError(f"--pairs {pairs} is odd, so one side would go first more often")
    return pairs


pairs_option = click.option(
    "--pairs",
    type=click.IntRange(min=2),
    default=PAIRS,
    show_default=True,
    callback=_even,
    help="Pairs of rounds: an even number, so that each side goes first as often.",
)


def take_sided(flags: dict[str, Any]) -> Sided:
    """Remove the flags that may be given twice, and give their values by their names."""
    return {name: flags.pop(name) for name in _SIDED} | {"server": flags.pop("servers")}


def each_side(flags: dict[str, Any], sided: Sided) -> list[Options]:
    """The options of each side, or one for both if no flag is given twice."""
    for name, values in sided.items():
        if len(values) > 2:
            raise UsageError(f"--{name} is given {len(values)} times, and there are two sides")
    sides = []
    for index in range(max(1, *map(len, sided.values()))):
        own: dict[str, Any] = {
            k: values[index % len(values)] for k, values in sided.items() if values
        }
        own |= {f"{name}s": (own[name],) for name in ("release", "server") if name in own}
        sides.append(to_options(flags | own))
    return sides
