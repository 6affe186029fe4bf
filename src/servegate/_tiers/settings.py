"""The tiers that a project declares in pyproject.toml, or has by its layout."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from servegate._plan.document import Document, Keys, Node
from servegate._plan.typed import Cursor
from servegate._records.errors import UsageError
from servegate._system.files import read_text

DEFAULT_TIERS = ("cpu", "gpu", "integration")
MANIFESTS = "tests/manifests"
_COMMON_KEYS = "test-requirements test_requirements allowed-skips allowed_skips"
_TIER_KEYS = f"paths manifest forbid-imports forbid_imports {_COMMON_KEYS}"
# A tier's name is also a marker, so it cannot be one that pytest acts on.
_RESERVED = ("filterwarnings", "modality", "parametrize", "skip", "skipif", "usefixtures", "xfail")
_NAME = re.compile(r"[A-Za-z][\w-]*")


@dataclass(frozen=True)
class Tier:
    """`paths` (folders, files or globs) and `manifest` are relative to the project's root."""

    name: str
    paths: list[str]
    manifest: str | None
    forbid_imports: list[str]
    requirements: list[str]
    # A test's id, or that of its file or folder -> why it may be skipped.
    allowed_skips: dict[str, str]


def find_root(start: Path) -> Path:
    """The nearest folder, from `start` up, that looks like the top of a project."""
    signs = ("pyproject.toml", ".git", MANIFESTS, *(f"tests/{name}" for name in DEFAULT_TIERS))
    folders = (start, *start.parents)
    return next((f for f in folders if any((f / sign).exists() for sign in signs)), start)


def read_toml(path: Path) -> dict[str, Any]:
    return _parse(path, read_text(path, "settings file"))


def _parse(path: Path, text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None


def read_tiers(root: Path) -> dict[str, Tier]:
    """The project's tiers. The default ones apply until a tier says where its own files are."""
    section = _our_section(root / "pyproject.toml")
    tiers = section.only(f"tiers {_COMMON_KEYS}")["tiers"]
    names = tiers.names()
    if not any(_says_where(tiers[name]) for name in names):
        listed = sorted(file.stem for file in (root / MANIFESTS).glob("*.txt"))
        named = [name for name in listed if _NAME.fullmatch(name) and name.lower() != "readme"]
        names = [*DEFAULT_TIERS, *named, *names]
    return {name: _tier(root, name, tiers[name], section) for name in names}


def read_allowed_skips(root: Path) -> dict[str, str]:
    """Those of a run with no tier."""
    return _allowed_skips(_our_section(root / "pyproject.toml").only(f"tiers {_COMMON_KEYS}"))


def _allowed_skips(table: Cursor) -> dict[str, str]:
    given = table["allowed-skips"] or table["allowed_skips"]
    if given and not isinstance(given.value, dict):
        raise given.error('each needs a reason: write {"tests/test_a.py::test_b" = "why"}')
    reasons: dict[str, Any] = given.value if given else {}
    for name, reason in reasons.items():
        if not (name.strip() and isinstance(reason, str) and reason.strip()):
            raise given[name].error("expected a test's id, with the reason why it may be skipped")
    return reasons


def _our_section(path: Path) -> Cursor:
    text = read_text(path, "settings file") if path.is_file() else ""
    tool = _parse(path, text).get("tool", {})
    ours = {"servegate": tool.get("servegate")} if isinstance(tool, dict) else tool

    def line(keys: Keys) -> int:
        """tomllib keeps no lines, so each key is looked for after the one that holds it."""
        position = 0
        for key in (key for key in keys if isinstance(key, str)):
            written = re.compile(rf"""(?<![\w-]){re.escape(key)}["']?\s*[.=\]]""")
            if not (found := written.search(text, position)):
                return 0
            position = found.end()
        return text.count("\n", 0, position) + 1

    tools = Cursor(Document(path, Node.of({"tool": ours}, line)))["tool"]
    return tools.only("servegate")["servegate"]


def _is_short_form(tier: Cursor) -> bool:
    """Whether the tier is given as its paths alone."""
    return isinstance(tier.value, str | list)


def _says_where(tier: Cursor) -> bool:
    return _is_short_form(tier) or bool(tier["paths"] or tier["manifest"])


def _tier(root: Path, name: str, tier: Cursor, section: Cursor) -> Tier:
    common, skips = _strings(section, "test-requirements"), _allowed_skips(section)
    if not _NAME.fullmatch(name) or name in _RESERVED:
        raise tier.error(
            f"'{name}' cannot name a tier: use letters, digits, _ and -, and none of "
            + ", ".join(_RESERVED)
        )
    if _is_short_form(tier):
        return Tier(name, _nonempty(tier), None, [], common, skips)
    tier.only(_TIER_KEYS)
    paths, manifest = _strings(tier, "paths"), tier["manifest"].get(str, None)
    if not _says_where(tier):
        folder, file = f"tests/{name}", f"{MANIFESTS}/{name}.txt"
        paths = [folder] if (root / folder).is_dir() else []
        manifest = file if (root / file).is_file() else None
    forbidden = _strings(tier, "forbid-imports")
    for module in forbidden:
        if not all(part.isidentifier() for part in module.split(".")):
            raise tier["forbid-imports"].error(
                f"'{module}' is not a module's name as `import` takes it"
            )
    requirements = common + _strings(tier, "test-requirements")
    return Tier(name, paths, manifest, forbidden, requirements, skips | _allowed_skips(tier))


def _strings(table: Cursor, key: str) -> list[str]:
    return _nonempty(table[key] or table[key.replace("-", "_")])


def _nonempty(given: Cursor) -> list[str]:
    """One string or a list of them. TOML has types of its own, so a number is not text here."""
    values: list[Any] = given.value if isinstance(given.value, list) else [given.value]
    if given and not all(isinstance(value, str) and value.strip() for value in values):
        raise given.error("expected a list of strings, none of them empty")
    return values if given else []
