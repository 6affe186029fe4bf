"""YAML read safely into nodes that keep their line and their text as typed."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from servegate._records.errors import UsageError
from servegate._system.files import read_text

Keys = tuple[str | int, ...]

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
# Aliases are counted each time that they are used, which is what stops a "billion laughs" file.
MAX_VALUES = 50_000
MAX_EXPANDED_CHARACTERS = 16 << 20
_STANDARD = "tag:yaml.org,2002:"
_TYPED = {_STANDARD + name for name in ("null", "bool", "int", "float")}


@dataclass(frozen=True)
class Node:
    """A scalar's `value` is its text, so that `0.30` survives; `typed` is what YAML makes of it."""

    value: "str | list[Node] | dict[str, Node]"
    line: int
    typed: Any = None

    @classmethod
    def of(cls, value: Any, line: Callable[[Keys], int], keys: Keys = ()) -> "Node":
        """The nodes of data that was parsed elsewhere. `line` gives a key's line, or 0."""
        if isinstance(value, dict):
            entries = {key: cls.of(item, line, (*keys, key)) for key, item in value.items()}
            return cls(entries, line(keys))
        if isinstance(value, list):
            return cls([cls.of(v, line, (*keys, n)) for n, v in enumerate(value)], line(keys))
        return cls(str(value), line(keys), value)

    @property
    def is_null(self) -> bool:
        return isinstance(self.value, str) and self.typed is None

    def plain(self) -> Any:
        if isinstance(self.value, list):
            return [item.plain() for item in self.value]
        if isinstance(self.value, dict):
            return {key: item.plain() for key, item in self.value.items()}
        return self.typed


@dataclass(frozen=True)
class Document:
    path: Path
    root: Node

    def find(self, keys: Keys) -> Node | None:
        node = self.root
        for key in keys:
            if isinstance(node.value, dict) and key in node.value:
                node = node.value[str(key)]
            elif isinstance(node.value, list) and isinstance(key, int) and key < len(node.value):
                node = node.value[key]
            else:
                return None
        return node

    def error(self, keys: Keys, message: str) -> UsageError:
        """An error that names the file, the key, and its line or that of its nearest parent."""
        nodes = (self.find(keys[:length]) for length in range(len(keys), -1, -1))
        line = next(filter(None, nodes)).line
        place = f"{self.path}:{line}" if line else str(self.path)
        return UsageError(": ".join(filter(None, (place, key_name(keys), message))))


def key_name(keys: Keys) -> str:
    """As in `load.stages[0].rate`."""
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).lstrip(".")


def read_document(path: Path, what: str = "plan") -> Document:
    if document := parse_document(read_text(path, what, limit=MAX_BYTES), path):
        return document
    advice = "; `servegate init` writes one to start from" * (what == "plan")
    raise UsageError(f"the {what} {path} is empty{advice}")


def parse_document(text: str, path: Path) -> Document | None:
    """None if the text has only comments."""
    try:
        # PyYAML composes by recursion, so depth is checked on the flat events first.
        depth = 0
        for event in yaml.parse(text, yaml.SafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise _refusal(event.start_mark, f"nested more than {MAX_DEPTH} levels deep")
        root = yaml.compose(text, yaml.SafeLoader)
        if root is None:
            return None
        return Document(path, _Expansion().node(root, root.start_mark.line + 1, 0))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = ", ".join(filter(None, (error.context, error.problem)))
        if "'\\t'" in problem:
            problem = "YAML is indented with spaces, and this line has a tab"
        elif "\u00a0" in "".join(text.split("\n")[max(line - 2, 0) : line]):
            problem += ": a no-break space here or just above is not a space to YAML"
        raise UsageError(f"{path}:{line}: {problem}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise UsageError(f"{path}:{line}: control character #x{error.character:02x}") from None
    except (ValueError, OverflowError) as error:
        raise UsageError(f"{path}: not valid YAML: {error}") from None


def _refusal(mark: Any, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


class _Expansion:
    """Follows aliases and merge keys, within the limits."""

    def __init__(self) -> None:
        self._values = 0
        self._characters = 0
        self._constructor = yaml.constructor.SafeConstructor()

    def node(self, node: yaml.Node, line: int, depth: int) -> Node:
        self._values += 1
        self._characters += len(node.value)
        if self._values > MAX_VALUES or self._characters > MAX_EXPANDED_CHARACTERS:
            raise _refusal(
                node.start_mark,
                f"with its aliases expanded, the plan is beyond the limit of {MAX_VALUES:,} values "
                f"and {MAX_EXPANDED_CHARACTERS:,} characters",
            )
        if depth > MAX_DEPTH:
            raise _refusal(node.start_mark, f"aliases nest more than {MAX_DEPTH} levels deep")
        if not node.tag.startswith(_STANDARD) or "python" in node.tag:
            raise _refusal(node.start_mark, f"the tag {node.tag} is not allowed in a plan")
        if isinstance(node, yaml.SequenceNode):
            items = [self.node(item, item.start_mark.line + 1, depth + 1) for item in node.value]
            return Node(items, line)
        if isinstance(node, yaml.MappingNode):
            return Node(self._mapping(node, depth), line)
        try:
            node.value.encode()
            typed = self._constructor.construct_object(node) if node.tag in _TYPED else node.value
        except (ValueError, LookupError):
            raise _refusal(node.start_mark, f"cannot read the value {node.value[:40]!a}") from None
        return Node(node.value, line, typed)

    def _mapping(self, node: yaml.MappingNode, depth: int) -> dict[str, Node]:
        merged: dict[str, Node] = {}
        own: dict[str, Node] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _refusal(key.start_mark, "a key must be a name; quote text that holds { or [")
            child = self.node(value, key.start_mark.line + 1, depth + 1)
            if key.tag == _STANDARD + "merge":
                for source in child.value if isinstance(child.value, list) else [child]:
                    if not isinstance(source.value, dict):
                        raise _refusal(key.start_mark, "<< takes a mapping or a list of mappings")
                    merged = source.value | merged
            elif key.value in own:
                first = own[key.value].line
                raise _refusal(key.start_mark, f"'{key.value}' is already set on line {first}")
            else:
                own[key.value] = child
        return merged | own
