"""How deployments start an engine, and what becomes of each of their flags on a CPU's parrot."""

import re
from dataclasses import dataclass

from servegate._records.run import Fate


@dataclass(frozen=True)
class FlagRule:
    """For the flags and variables whose `NAME VALUE` begins with a match of `pattern`."""

    pattern: str
    fate: Fate
    why: str = ""
    # The named setting that gives the parrot what the flag needs.
    setting: str | None = None
    # Its value in place of the deployment's, with the pattern's groups. None: if it is adapted, it
    # is left to servegate and the setting.
    value: str | None = None

    def match(self, name: str, value: str) -> re.Match[str] | None:
        return re.match(rf"(?:{self.pattern})(?!\S)", f"{name} {value}", re.DOTALL)


@dataclass(frozen=True, kw_only=True)
class Deploying:
    """The first rule that fits a flag counts. One that none fits is tested as it is."""

    # Regular expressions: for the words after which its flags begin, and for its variables' names.
    command: str
    variables: str
    # The flag that names a YAML file of further flags.
    config_flag: str | None = None
    # The file of its package that lists the variables which it knows.
    variables_file: str | None = None
    rules: tuple[FlagRule, ...]


def chosen_by_us(pattern: str) -> FlagRule:
    return FlagRule(pattern, "adapted", "servegate chooses where it listens, logs and keeps files")


def of_the_model(pattern: str) -> FlagRule:
    return FlagRule(pattern, "adapted", "it is about the model, and the parrot has its own")


def of_gpus(pattern: str) -> FlagRule:
    return FlagRule(pattern, "beyond", "it needs a GPU")


def of_other_services(pattern: str) -> FlagRule:
    return FlagRule(pattern, "beyond", "it needs other machines, services or code")


def halved(flag: str, setting: str, parts: str) -> tuple[FlagRule, ...]:
    """The rules for a number of shards or stages."""
    return (
        FlagRule(f"{flag} 1", "tested"),
        FlagRule(f"{flag} 2", "tested", setting=setting),
        FlagRule(rf"{flag} (\S+)", "adapted", rf"\1 {parts} become 2", setting),
    )
