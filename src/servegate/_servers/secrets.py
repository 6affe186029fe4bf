"""The secrets that a plan gives a server."""

import os
import re
import shlex
from collections.abc import Sequence

from servegate._plan.servers import Role, Server, Source, Variant
from servegate._system.secrets import remember, remember_given, remember_named, remember_urls


def api_key(spec: Server) -> str | None:
    name = spec.api_key_env
    return (spec.env.get(name) or os.environ.get(name, "")).strip() or None if name else None


def remember_secrets(spec: Server) -> None:
    """Hide every secret that this server is given from all that is saved or shown."""
    roles = [spec.pair.prefill, spec.pair.decode] if spec.pair else []
    holders: list[Server | Variant | Role] = [spec, *spec.variants.values(), *roles]
    # A value that the plan looks for in the log has to stay there.
    logs = [spec.log, *(variant.log for variant in spec.variants.values())]
    patterns = [pattern.replace("\\", "") for log in logs for pattern in log.must + log.must_not]
    public = "\n".join([spec.model or "", *patterns])

    remember(api_key(spec))
    remember_named(os.environ, spec.secrets)
    remember_given(spec.headers, spec.secrets, public=public)
    _remember_words(_shell_words(spec.command or ""), spec.secrets, public)
    for holder in holders:
        remember_given(holder.env, spec.secrets, public=public)
        _remember_words(holder.args, spec.secrets, public)
    source = spec.source or Source()
    urls = [spec.url, spec.pair.router if spec.pair else None, *(role.url for role in roles)]
    remember_urls(" ".join(filter(None, [*urls, spec.model, source.wheel, *source.packages])))


def _remember_words(words: Sequence[str], listed: Sequence[str], public: str) -> None:
    """Hide the keys on a command line: in flags, variables, headers, JSON and URLs."""
    flag = ""
    for word in words:
        if word.startswith("-"):
            flag, _, word = word.partition("=")
        elif assigned := re.fullmatch(r"([A-Z_][A-Z\d_]*)=([^$].*)", word, re.DOTALL):
            remember_given({assigned[1]: assigned[2]}, listed, public=public)
        if not word:
            continue
        # The shell fills in `$KEY`, from a variable that has rules of its own.
        if not word.startswith("$"):
            remember_named({flag: word})
        flag = ""
        remember_urls(word)
        if word.startswith("{"):
            pairs = re.findall(r'"([^"]+)"\s*:\s*"([^"]+)"', word)
        else:
            pairs = re.findall(r"^([\w-]+)(?:=|:\s*)([^$\s].*)", word)
        for name, value in pairs:
            remember_named({name: value}, listed)
        # A command inside the command, as after `sh -c`.
        if (inner := _shell_words(word))[1:]:
            _remember_words(inner, listed, public)


def _shell_words(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        return list(lexer)
    except ValueError:
        return [word.replace("'", "").replace('"', "") for word in command.split()]
