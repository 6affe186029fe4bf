"""inference-perf configs among a plan's cases. A folder of them stands for a case for each."""

from collections.abc import Callable, Iterator
from pathlib import Path

from servegate._plan.document import Document, Keys, Node, read_document
from servegate._plan.inference_perf import case_name, is_inference_perf
from servegate._records.errors import UsageError

_SUFFIXES = (".yaml", ".yml")


def spell_out(document: Document, locate: Callable[[str], Path], notes: list[str]) -> None:
    """Give each config an entry of its own in `cases`, with a name, on the line that names it."""
    root, cases = document.root.value, document.find(("cases",))
    if (
        not isinstance(root, dict)
        or cases is None
        or cases.is_null
        or isinstance(cases.value, dict)
    ):
        return
    entries = cases.value if isinstance(cases.value, list) else [cases]
    if any(map(_config_keys, entries)):
        spelled = (
            one
            for place, entry in enumerate(entries)
            for one in _entries(document, ("cases", place), entry, locate, notes)
        )
        root["cases"] = Node(list(spelled), cases.line)


def _config_keys(entry: Node) -> dict[str, Node] | None:
    """The keys of an entry that names a config. A path alone is short for `config: PATH`."""
    if isinstance(entry.value, str):
        is_path = entry.value.endswith(_SUFFIXES) or any(mark in entry.value for mark in "/\\")
        return {"config": entry} if is_path else None
    if isinstance(entry.value, dict) and (config := entry.value.get("config")):
        return entry.value if isinstance(config.value, str) and not config.is_null else None
    return None


def _entries(
    document: Document, keys: Keys, entry: Node, locate: Callable[[str], Path], notes: list[str]
) -> Iterator[Node]:
    if (given := _config_keys(entry)) is None:
        yield entry
        return
    path, line = locate(str(given["config"].value)), given["config"].line

    def text(value: object) -> Node:
        return Node(str(value), line, str(value))

    if not path.is_dir():
        yield Node({"name": text(case_name(path.stem))} | given, entry.line)
        return
    found = sorted(file for file in path.rglob("*") if file.suffix in _SUFFIXES and file.is_file())
    files = [
        file for file in found if not any(p.startswith(".") for p in file.relative_to(path).parts)
    ]
    configs = [file for file in files if _is_config(file)]
    if not configs:
        raise document.error(keys, f"the folder {path} holds no inference-perf config")
    if others := [str(file.relative_to(path)) for file in files if file not in configs]:
        notes.append(
            f"not inference-perf configs, and passed over in {path.name}: {', '.join(others)}"
        )
    for file in configs:
        # In inference-perf's catalogue, the folder names the workload.
        parts = [*file.relative_to(path).parent.parts, file.stem]
        parts = parts[:-1] if parts[1:] and file.stem == "inference-perf" else parts
        prefix = [str(given["name"].value)] if "name" in given else []
        names = {"name": text(case_name(".".join(prefix + parts))), "config": text(file)}
        yield Node(given | names, entry.line)


def _is_config(file: Path) -> bool:
    """A file that cannot be read may be one, and is refused when its turn comes."""
    try:
        plain = read_document(file).root.plain()
    except UsageError:
        return True
    return isinstance(plain, dict) and is_inference_perf(plain)
