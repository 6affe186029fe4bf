"""Answer extraction against the letters that MMMU's own parser read from real replies."""

import json
import os
from pathlib import Path

import pytest

from servegate._traffic.workloads.suites.extract import extract_choice

# In each of these the published letter is an option that the reply mentions last and rejects, or
# one whose text is a part of the option that the reply gives.
MISREAD_BY_THE_PUBLISHED_PARSER = {
    "validation_Clinical_Medicine_11": "B",
    "validation_Clinical_Medicine_13": "B",
    "validation_Clinical_Medicine_16": "B",
    "validation_Mechanical_Engineering_12": "B",
    "validation_Physics_19": "B",
    "validation_Public_Health_18": "C",
}


@pytest.mark.parametrize(("name", "least"), [("gpt-4o-cot", 0.99), ("qwen-vl", 0.90)])
def test_agreement_with_the_published_letters(name, least):
    lines = (Path(os.environ["SERVEGATE_TEST_DATA"]) / "mmmu" / f"{name}.jsonl").read_text()
    rows = [row for row in map(json.loads, lines.splitlines()) if row["published"]]
    read = [(row, extract_choice(row["reply"], row["options"])) for row in rows]
    agreed = sum(letter == row["published"] for row, letter in read)
    other = {row["id"]: letter for row, letter in read if letter not in (None, row["published"])}
    print(f"{name}: {agreed} of {len(rows)} agree, and {len(other)} give another letter")
    assert agreed / len(rows) >= least
    assert other.items() <= MISREAD_BY_THE_PUBLISHED_PARSER.items()
