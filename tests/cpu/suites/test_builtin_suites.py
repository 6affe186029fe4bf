import re
from collections import Counter

import pyarrow as pa
import pyarrow.parquet
import pytest

from servegate._plan.cases import Suite
from servegate._records.errors import RunnerError
from servegate._records.events import Note
from servegate._records.run import Fingerprint
from servegate._traffic.media.images import number_image
from servegate._traffic.workloads.suites.load import load_suite, suite_modalities
from servegate._traffic.workloads.suites.mmmu import REPO, SUBJECTS
from support.hub_server import HubServer

PICTURE = number_image("7", (32, 32)).data
IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
SCHEMA = pa.schema(
    [(name, pa.string()) for name in ("id", "question", "options", "explanation")]
    + [(f"image_{n}", IMAGE) for n in range(1, 8)]
    + [(n, pa.string()) for n in ("img_type", "answer", "topic_difficulty", "question_type")]
    + [("subfield", pa.string())]
)
PADDING = 100_000


def subject_file(subject, padding=0, **changes):
    image = {"bytes": PICTURE + bytes(padding), "path": "a.png"}
    choice = {"options": "['<image 2>', \"it's < 3\"]", "answer": "B", "image_2": image}
    kinds = [
        choice | {"question_type": "multiple-choice"},
        {"options": "[]", "answer": "['24/7', '3.429']", "question_type": "open"},
    ] * 2
    rows = [
        {"id": f"validation_{subject}_{n}", "question": "<image 1> Which?", "image_1": image}
        | kind
        | changes
        for n, kind in enumerate(kinds, start=1)
    ]
    sink = pa.BufferOutputStream()
    table = pa.Table.from_pylist(rows, SCHEMA)
    pyarrow.parquet.write_table(table, sink, row_group_size=2, compression="none")
    return sink.getvalue().to_pybytes()


def path(subject, split="validation"):
    return f"{subject}/{split}-00000-of-00001.parquet"


FILES = {path(subject): subject_file(subject) for subject in SUBJECTS}


@pytest.fixture(scope="module")
def server():
    with HubServer(REPO, FILES) as hub:
        yield hub


@pytest.fixture
def hub(server):
    server.refused.clear()
    server.served.clear()
    server.commit(FILES)
    return server


def test_mmmu_is_sampled_across_subjects_and_pinned_to_its_commit(hub):
    first = hub.main
    hub.commit({path("Art"): b"a later commit"})
    suite = load_suite(Suite(source="mmmu", revision=first, sample=20))
    assert suite.fingerprint["dataset_revision"] == first
    assert len(suite.questions) == 20
    assert len({question.id.rpartition("_")[0] for question in suite.questions}) > 10
    assert {(q.options, q.answers) for q in suite.questions} == {
        (("<image 2>", "it's < 3"), ("B",)),
        ((), ("24/7", "3.429")),
    }
    for index, question in enumerate(suite.questions):
        sent = [medium.data for medium in suite.request(index).media]
        assert sent == [PICTURE] * (2 if question.options else 1)


def test_mmmu_fetches_only_the_rows_it_needs(hub):
    large = {path(subject): subject_file(subject, PADDING) for subject in SUBJECTS[:2]}
    commit = hub.commit(FILES | large | {path("Art", "test"): b"never read"})
    suite = load_suite(Suite(source="mmmu", selection="first", sample=2))
    assert suite.fingerprint["dataset_revision"] == commit
    assert [q.id for q in suite.questions] == ["validation_Accounting_1", "validation_Accounting_2"]
    assert hub.served[path("Accounting")] < 0.9 * len(large[path("Accounting")])
    assert hub.served[path("Agriculture")] < PADDING
    assert path("Art", "test") not in hub.served


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no validation file for Accounting"),
        (b"not Parquet", "cannot read Accounting/validation"),
        ("refused", "403"),
        (subject_file("Accounting", image_1=None), "validation_Accounting_1.*<image 1>"),
    ],
    ids=["missing", "damaged", "refused", "bad row"],
)
def test_a_subject_that_fails_to_load_is_an_error(hub, content, cause):
    if content == "refused":
        hub.refused.add(path("Accounting"))
    else:
        hub.commit({k: v for k, v in (FILES | {path("Accounting"): content}).items() if v})
    with pytest.raises(RunnerError, match=cause):
        load_suite(Suite(source="mmmu", selection="first", sample=1))


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"options": "['a', 'b'"}, "malformed row validation_Accounting_1"),
        ({"image_1": {"bytes": b"no picture"}}, "malformed row validation_Accounting_1"),
        ({"id": None}, "1 row with no id"),
        ({"id": "validation_Accounting_2"}, "2 rows have this id"),
    ],
)
def test_one_malformed_row_is_reported_and_the_rest_are_asked(hub, change, said):
    rows = pyarrow.parquet.read_table(pa.BufferReader(FILES[path("Accounting")])).to_pylist()
    sink, events = pa.BufferOutputStream(), []
    pyarrow.parquet.write_table(pa.Table.from_pylist([rows[0] | change, *rows[1:]], SCHEMA), sink)
    hub.commit(FILES | {path("Accounting"): sink.getvalue().to_pybytes()})
    suite = load_suite(Suite(source="mmmu", selection="first", sample=6), emit=events.append)
    ids = [question.id for question in suite.questions]
    assert ("validation_Accounting_1" in ids, len(ids) >= 5) == (False, True)
    (note,) = (event.text for event in events if isinstance(event, Note))
    assert said in note


def test_an_unknown_revision_is_named(hub):
    with pytest.raises(RunnerError, match="at revision v9"):
        load_suite(Suite(source="mmmu", revision="v9"))


def test_no_constant_answer_does_well_on_the_visual_suite():
    suite = load_suite(Suite(source="visual"))
    assert [len(suite.request(index).media) for index in range(100)] == [1] * 100
    assert len({question.media["image 1"].data for question in suite.questions}) > 95
    assert max(Counter(question.expected for question in suite.questions).values()) <= 15
    for question in (question for question in suite.questions if question.options):
        right = question.options["ABCD".index(question.expected)]
        assert right == question.media["image 1"].content


def test_the_visual_suite_is_fixed_by_its_seed():
    first, again, other = (load_suite(Suite(source="visual", sample=5, seed=n)) for n in (0, 0, 1))
    assert first == again
    assert first.fingerprint["questions"] != other.fingerprint["questions"]
    # Users' baselines rest on these: if they change, the generator's version must too.
    assert [question.expected for question in first.questions][:4] == ["6262", "B", "C", "D"]


def test_keys_that_a_suite_does_not_use_leave_its_fingerprint_as_released():
    fields = load_suite(Suite(source="visual", sample=5, workers=2)).fingerprint
    assert Fingerprint.of(fields).hash == "82ad4b9f6b718765"


def test_the_textual_suite_has_right_keys_and_no_constant_answer():
    suite = load_suite(Suite(source="textual"))
    assert suite_modalities(suite.spec) == {"text"}
    assert max(Counter(question.expected for question in suite.questions).values()) <= 6
    assert suite != load_suite(Suite(source="textual", seed=1))
    for question in suite.questions:
        story, _, asked = question.text.rpartition(". ")
        numbers = [int(number) for number in re.findall(r"\d+", asked)]
        if numbers:
            assert int(question.expected) == sum(numbers) + ("after" in asked)
        else:
            subject = re.search(r"(\w+) have|(\w+) are there|for (\w+)", asked)
            (fact,) = (line for line in story.split(". ") if subject[subject.lastindex] in line)
            assert re.findall(r"\d+", fact) == [question.expected]
