"""Fits a parrot to a deployment's flags and variables, and says what becomes of each."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from servegate._engines.deploying import FlagRule
from servegate._engines.profile import Engine
from servegate._models.family import Family, families
from servegate._plan.servers import Parrot, Server, resolved
from servegate._records.errors import UsageError
from servegate._records.run import DeployedFlag
from servegate._servers.config import ServerConfig
from servegate._servers.configure import asked_context
from servegate._servers.deployed_flags import UNKNOWN_VALUE, deployed_config
from servegate._servers.engine_settings import with_settings
from servegate._servers.releases import engine_of, launch_of

# Checks fill the context, and attention on a CPU grows with its square.
_SHORTEST, _LONGEST = 2048, 16384
_ELSEWHERE = re.compile(r"""(^|[\s"'=:,])(\.{0,2}|~)/|://|\.(jinja|json|ya?ml|py|gguf)\b""")


@dataclass(frozen=True)
class _Outcome:
    flag: DeployedFlag
    # Its words or its value for the parrot's server. None: it is left out.
    kept: list[str] | None = None
    setting: str | None = None


def fitted(spec: Server) -> Server:
    """The server that stands for its `deployment`. Its own `args` and `env` win over that."""
    if spec.deployment is None:
        return spec
    engine = engine_of(spec)
    if not (spec.builds_parrot and engine.deploying):
        why = "it is for a parrot that servegate starts, on vLLM, SGLang or llama.cpp"
        raise UsageError(f"deployment would be ignored: {why}", key="deployment")
    config = deployed_config(spec)
    spec, own = _with_parsers(spec, config, engine)
    own |= _context(spec, config)
    flags = [own.get(name) or _by_rule(engine, name, words) for name, words in _grouped(config)]
    env = {name: _by_rule(engine, name, ["", value]) for name, value in config.env.items()}
    outcomes = [*flags, *env.values()]
    switched_on = with_settings(spec, dict.fromkeys(one.setting for one in outcomes if one.setting))
    return replace(
        resolved(switched_on),
        args=[*(word for one in flags for word in one.kept or ()), *spec.args],
        env={name: one.kept[-1] for name, one in env.items() if one.kept} | spec.env,
        deployed=tuple(one.flag for one in outcomes),
    )


def _grouped(config: ServerConfig) -> Iterator[tuple[str, list[str]]]:
    """Each flag's words. Those of one that is given twice are the last, unless it has dots."""
    for name in config.names:
        given = [flag.words for flag in config.flags if flag.name == name]
        has_dots = any("." in words[0].partition("=")[0] for words in given)
        yield name, [word for words in (given if has_dots else given[-1:]) for word in words]


def _by_rule(engine: Engine, name: str, words: list[str]) -> _Outcome:
    assert engine.deploying
    value = " ".join([re.sub(r"^[^.=]*=?", "", words[0]), *words[1:]]).strip()
    matches = ((rule, rule.match(name, value)) for rule in engine.deploying.rules)
    rule, found = next((one for one in matches if one[1]), (FlagRule("", "tested"), None))
    flag = DeployedFlag(name, rule.fate, found.expand(rule.why) if found else "")
    if found and rule.value:
        return _Outcome(flag, [name, found.expand(rule.value)], rule.setting)
    if rule.fate != "tested":
        return _Outcome(flag, None, rule.setting)
    if UNKNOWN_VALUE.search(value):
        why = "its value comes from outside the file, so the engine's default is used"
        return _Outcome(DeployedFlag(name, "adapted", why), None, rule.setting)
    if _ELSEWHERE.search(value):
        return _Outcome(DeployedFlag(name, "beyond", "it names a file or an address elsewhere"))
    return _Outcome(flag, words, rule.setting)


def _context(spec: Server, config: ServerConfig) -> dict[str, _Outcome]:
    launch = launch_of(spec)
    name = launch.options.get("context_length", "")
    if not config.has(name) or launch.parrot_context:
        return {}
    asked = asked_context(spec, config)
    if asked is None or spec.context_length:
        return {name: _Outcome(DeployedFlag(name, "adapted", "the parrot has its own context"))}
    length = min(max(asked, _SHORTEST), _LONGEST)
    adapted = DeployedFlag(name, "adapted", f"{asked:,} tokens become {length:,}")
    flag = DeployedFlag(name, "tested") if length == asked else adapted
    return {name: _Outcome(flag, [name, str(length)])}


def _with_parsers(
    spec: Server, config: ServerConfig, engine: Engine
) -> tuple[Server, dict[str, _Outcome]]:
    """The parrot in the family that has the deployment's parsers, and what becomes of those."""
    flags = engine.parsers.tool.flag, engine.parsers.reasoning.flag
    wanted, key = [*map(config.value, flags)], engine.parsers.named_as or engine.name

    def shared(family: Family) -> list[bool]:
        own = family.parsers_of(key)
        return [
            bool(name) and name == one
            for name, one in zip(wanted, (own.tool, own.reasoning), strict=True)
        ]

    def fit(family: Family) -> tuple[object, ...]:
        has_no_other = bool(family.parsers_of(key).reasoning) == bool(wanted[1])
        return shared(family), family.name in wanted, has_no_other, family.like is None

    best = max(families().values(), key=fit)
    is_ours = not isinstance(spec.parrot, Parrot) and not (spec.model or spec.chat_template)
    if is_ours and any(shared(best)):
        reads_reasoning = bool(wanted[1]) or best.needs_reasoning_parser
        spec = replace(
            resolved(spec), parrot=Parrot(calls=best.name), reads_reasoning=reads_reasoning
        )
    outcomes = {}
    for flag, name, is_shared in zip(flags, wanted, shared(best), strict=True):
        if flag and name and is_ours:
            why = f"no family of servegate has the parser {name}" + f" beside {wanted[0]}" * any(
                shared(best)
            )
            fate = DeployedFlag(flag, "tested") if is_shared else DeployedFlag(flag, "beyond", why)
            outcomes[flag] = _Outcome(fate)
    return spec, outcomes
