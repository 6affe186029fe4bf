"""The releases of an engine that a deployment's own file pins, by image or by package."""

import re

from servegate._engines.table import ENGINES

_NOTHING = "(?!)"
_VERSION = r"\d+(?:\.\d+)+(?:rc\d+)?(?:\.post\d+)?"
# What follows the release in a tag, such as -cu129, names a build of it.
_RELEASE_IN_TAG = re.compile(rf"^v?({_VERSION})|(?:^|-)b(\d+)$")
_TAG_KEY = re.compile(r"""(?:tag|newTag|imageTag)\s*:\s*["']?([\w.-]+)""")


def pinned_releases(text: str, engine: str) -> list[str]:
    """The releases in a Dockerfile, a compose file, a manifest, Helm values or requirements."""
    if engine not in ENGINES:
        return []
    pins = ENGINES[engine].pins
    image, package = pins.image or _NOTHING, pins.package or _NOTHING
    text = _with_variables(re.sub(r"(?m)(^|\s)#.*", r"\1", text))
    tags = re.findall(rf"/(?:{image}):([\w.-]+)", text)
    lines = text.split("\n")
    for number, line in enumerate(lines):
        if re.search(rf"""(repository|image|name|newName)\s*:.*/(?:{image})["']?\s*$""", line):
            siblings = map(_TAG_KEY.match, _siblings(lines, number))
            tags += [found[1] for found in siblings if found]
    releases = [found[1] or found[2] for found in map(_RELEASE_IN_TAG.search, tags) if found]
    requirement = rf"(?<![\w./-])(?:{package})\s*(?:\[[^\]]*\])?\s*==\s*({_VERSION})(?!\.?[\d*])"
    return list(dict.fromkeys([*releases, *re.findall(requirement, text, re.IGNORECASE)]))


def _with_variables(text: str) -> str:
    """Fill in a Dockerfile's `ARG`, and the default in a compose file's `${NAME:-DEFAULT}`."""
    values = dict(re.findall(r"""(?mi)^\s*(?:ARG|ENV)\s+(\w+)=["']?([^\s"']+)""", text))
    return re.sub(
        r"\$\{?(\w+)(?::?-([^}]*)\}|\})?",
        lambda found: values.get(found[1]) or found[2] or found[0],
        text,
    )


def _siblings(lines: list[str], number: int) -> list[str]:
    """The other keys of the YAML mapping that has line `number`."""

    def column(line: str) -> int:
        return len(line) - len(line.lstrip(" -"))

    def opens_item(line: str) -> bool:
        return line.lstrip().startswith("- ") and column(line) <= own

    own, first, last = column(lines[number]), number, number
    while first and not opens_item(lines[first]):
        if lines[first - 1].strip() and column(lines[first - 1]) < own:
            break
        first -= 1
    for line in lines[number + 1 :]:
        if line.strip() and (column(line) < own or opens_item(line)):
            break
        last += 1
    return [line[own:] for line in lines[first : last + 1] if column(line) == own]
