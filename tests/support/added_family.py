"""A family in another package, which is one file."""

from contextlib import contextmanager

import pytest

from servegate._models.family import families

SOURCE = r"""
from servegate.extend import Family, ParserNames

FAMILY = Family(
    like="hermes",
    markers=("<think>", "</think>", "<invoke>", "</invoke>"),
    call='<invoke>\n{"name": "{{ name }}", "arguments": {{ json }}}\n</invoke>',
    call_example='<invoke>\n{"name": NAME, "arguments": OBJECT}\n</invoke>',
    parsers={"vllm": ParserNames(tool="invoke_json", reasoning="qwen3")},
)
"""


@contextmanager
def installed(folder, source=SOURCE, name="invoke"):
    """Offer the `FAMILY` of `source` under this name, to this process and its children."""
    module = f"family_of_{abs(hash(folder))}"
    (folder / f"{module}.py").write_text(source)
    (info := folder / "added_family-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: added-family\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[servegate.families]\n{name} = {module}:FAMILY\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.setenv("PYTHONPATH", str(folder), prepend=":")
        families.cache_clear()
        try:
            yield
        finally:
            families.cache_clear()
