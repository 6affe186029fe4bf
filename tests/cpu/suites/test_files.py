import base64
import csv
import io
import json

import pyarrow.parquet
import pytest

from servegate._plan.cases import Suite
from servegate._records.errors import UsageError
from servegate._records.request import Media
from servegate._traffic.media.images import number_image
from servegate._traffic.workloads.suites.load import load_suite, suite_modalities

ROWS = [
    {"id": "1", "question": "Café, or tea?", "options": ["café", "tea; hot"], "answer": "B"},
    {"id": "2", "question": "Half of 7?\nThink.", "answer": "3.5"},
    {"id": "3", "question": "A dozen hundreds?", "answer": "1200"},
]
CSV = (
    "id,question,options,answer\n"
    '1,"Café, or tea?","[""café"", ""tea; hot""]",B\n'
    '2,"Half of 7?\nThink.",,3.5\n'
    "3,A dozen hundreds?,,1200\n"
)
JSONL = "".join(json.dumps(row) + "\n" for row in ROWS)
ONE, TWO = (number_image(text, (64, 64)) for text in "12")


def load(tmp_path, content, name="suite.csv", **settings):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_suite(Suite(source=str(tmp_path / name), **settings))


def parquet(rows):
    sink = pyarrow.BufferOutputStream()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), sink)
    return sink.getvalue().to_pybytes()


SAVED = {
    "plain.csv": CSV,
    "windows.csv": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf16.csv": CSV.encode("utf-16"),
    "ansi.csv": CSV.encode("cp1252"),
    "titled.csv": "My questions,,,\n\n" + CSV.replace("\n3,", "\n,,,\n\n3,") + ",,,\n",
    "total.csv": CSV + "Total,,,1203.5\n",
    "footer.csv": CSV + "\nExported on Monday\n",
    "header.csv": CSV.replace("id,question,options,answer", " ID , Question,CHOICES,Answer "),
    "german.csv": (
        "sep=;\nid;question;options;answer\n"
        "1;Café, or tea?;\"['café', 'tea; hot']\";b\n"
        '2;"Half of 7?\nThink.";;3,5\n'
        "3;A dozen hundreds?;NULL;1.200,00\n"
    ),
    "columns.tsv": (
        "answer\tA\tB\tC\tquestion\tnotes\n"
        "tea; hot\tcafé\ttea; hot\t\tCafé, or tea?\teasy\n"
        '3.50\t\t\t\t"Half of 7?\nThink."\n'
        "1,200\t\t\t\tA dozen hundreds?\n"
    ),
    "pipes.csv": CSV.replace('"[""café"", ""tea; hot""]"', "café|tea; hot"),
    "lettered.csv": CSV.replace('"[""café"", ""tea; hot""]"', "A) café|B) tea; hot"),
    "numpy.csv": CSV.replace('"[""café"", ""tea; hot""]"', "['café' 'tea; hot']"),
    "utf16.jsonl": JSONL.replace("\n", "\r\n\r\n").replace('"id"', '"ID"').encode("utf-16"),
    "numbers.jsonl": JSONL.replace('"3.5"', "3.5").replace('"1200"', "1200.0").replace('"1"', "1"),
    "array.json": json.dumps(ROWS[::-1], indent=2),
    "suite.parquet": parquet(ROWS),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_suite(tmp_path, name):
    clean = load(tmp_path, JSONL, "clean.jsonl")
    assert [(q.options, q.answers) for q in clean.questions] == [
        (("café", "tea; hot"), ("B",)),
        ((), ("3.5",)),
        ((), ("1200",)),
    ]
    assert load(tmp_path, SAVED[name], name).fingerprint == clean.fingerprint


@pytest.mark.parametrize(
    ("separator", "written", "meant"),
    [
        (";", "1.200 3,5 6,333 1.234.567", "1200 3.5 6.333 1234567"),
        (";", "1,234 3.5 6.330", "1234 3.5 6.33"),
        (";", "1,200 6.333", "1200 6.333"),
        ("\t", "1,234 1'234.5 (12.25) 4- (3)", "1234 1234.5 -12.25 -4 (3)"),
    ],
)
def test_numbers_are_read_in_the_locale_of_the_file(tmp_path, separator, written, meant):
    rows = "".join(f"q{separator}{number}\n" for number in ["answer", *written.split()])
    suite = load(tmp_path, "question" + rows[1:])
    assert [question.expected for question in suite.questions] == meant.split()


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "answer", ["192.168.100.200", "10.100.100.1", "1.2.3", "1.2.3-", "(1,2,3)", "2.100.3", "1-2"]
)
def test_an_answer_that_is_no_number_stays_as_typed(tmp_path, separator, answer):
    cell = f'"{answer}"' if separator in answer else answer
    suite = load(tmp_path, f"question{separator}answer\nq{separator}{cell}\n")
    assert suite.questions[0].answers == (answer,)


def test_a_pair_a_list_and_an_option_stay_as_typed(tmp_path):
    rows = "q\t\t(1,2)\nr\t\t['100 200']\ns\t1,2|2,3\t2,3\n"
    suite = load(tmp_path, "question\toptions\tanswer\n" + rows)
    assert [question.answers for question in suite.questions] == [("(1,2)",), ("100 200",), ("B",)]


@pytest.mark.parametrize(
    "typed",
    [
        ['"Hi" is a word?', "Next?"],
        ['"Never closed', "Next?"],
        ['"Never closed', 'How long is 5" in cm?', '"Again', "Last?"],
        ['"To be or not to be"', '"One" or "two"'],
    ],
)
def test_a_cell_between_tabs_keeps_its_quotes(tmp_path, typed):
    suite = load(tmp_path, "question\tanswer\n" + "".join(f"{text}\t4\n" for text in typed))
    assert [question.text for question in suite.questions] == typed


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("separator", ",;\t")
def test_what_a_csv_writer_quoted_is_read_back(tmp_path, separator, quoting):
    typed = ['"Hi" is a word?', "plain", "def f():\n\treturn 1", 'a, b; 5"', '"all of it"']
    file = io.StringIO()
    writer = csv.writer(file, delimiter=separator, quoting=quoting)
    writer.writerows([("question", "answer"), *((text, "yes") for text in typed)])
    assert [question.text for question in load(tmp_path, file.getvalue()).questions] == typed


HEAD = "id,question,options,answer\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "it is empty"),
        (HEAD, "no questions"),
        ("id,prompt,label\n1,a,b\n", "no header with 'question' and 'answer'"),
        (HEAD + "1,q,x|y,A\n1,r,x|y,B\n", "line 3: the id '1' is also on line 2"),
        (HEAD + "1,q,x|y,C\n", "line 2: the answer 'C' is neither a letter from A to B"),
        (HEAD + "1,q,x|y,1\n", "could count from 0 or from 1"),
        (HEAD + "1,q,x|x,x\n", "exactly one option"),
        (HEAD + "1,q,x||y,A\n", "option 2 is empty"),
        (HEAD + '1,q,"x, y",A\n', "cannot tell the options apart"),
        (HEAD + "1,q,[__import__('os')],A\n", "cannot tell the options apart"),
        (HEAD + '1,"two\nlines",,4\n2,q,,\n', "line 4: 'answer' is empty"),
        (HEAD + "1,q,,4\n2\n", "line 3: 'question' is empty"),
        (HEAD + ",q,,4\n", "'id' is empty"),
        (HEAD + "1,a, b,,4\n", "line 2: 5 cells under 4 columns"),
        (HEAD + '1,q,,"4\n2,r,,5\n', "line 2: a quote is opened and never closed"),
        (HEAD + "1,see <image 1>,,4\n", "mentions <image 1>"),
        ("id;question;answer\n1;q;1,234\n", "line 2: the answer '1,234' may be 1234 or 1.234"),
        ("id;question;answer\n1;q;1.200\n", "may be 1200 or 1.200; write 1200 or 1.2000"),
        ("question,answer,Answer\nq,1,2\n", "two columns are named 'answer'"),
        ("question,answer,image\nq,1,gone.png\n", "line 2: cannot read the media file"),
        ("question,answer,image\nq,1,suite.csv\n", "is not an image"),
        ("question,answer,image\nq,1,https://example.invalid/a.png\n", "download it"),
        (JSONL + '{"id": 4,\n', "line 4: not valid JSON"),
        (json.dumps(ROWS)[:-1], "the file ends before its array does"),
        (HEAD + '1,"Hi" is a word?,,yes\n', "line 2: a quote is opened and closed before its cell"),
        (HEAD + '1,"q,,4\n2,"r,,5\n3,s,,6\n', "line 2: a quote is opened and closed before"),
        (
            'question\tanswer\n"a\t4\nb\t5"\n',
            "line 2: a quote makes one cell of what may be 2 rows",
        ),
        (HEAD + '1,q,,"2,3"\n', "line 2: the answer '2,3' may be one number, or text; write 2.3"),
        (HEAD + "1,q,,100 200 300\n", "write 100200300, or ['100 200 300'] to keep it as typed"),
        (HEAD + "1,q,,1.100.200\n", "line 2: the answer '1.100.200' may be one number"),
        (HEAD + "1,q,,(3.1)\n", "line 2: the answer '(3.1)' may be a negative number"),
        (JSONL + "7\n", "line 4: expected an object"),
        ('{"question": "q"}', "line 1: there is no 'answer'"),
        ('{"question": ["q"], "answer": 1}', "'question' must be text"),
        ('{"a":' * 5000, "nested too deeply"),
        (b"PAR1 and no more", "is not Parquet"),
        (b"PK\x03\x04", "save it as CSV"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else None,
)
def test_a_file_that_cannot_be_read_one_way_is_refused(tmp_path, content, cause):
    with pytest.raises(UsageError) as refusal:
        load(tmp_path, content)
    assert cause in str(refusal.value)
    assert "suite.csv" in str(refusal.value)


def shown(suite):
    [message] = suite.request(0).messages
    names = {ONE.data: "[1]", TWO.data: "[2]"}
    return "".join(names[p.data] if isinstance(p, Media) else p for p in message.parts)


def test_media_go_where_the_text_puts_them(tmp_path):
    (tmp_path / "pictures").mkdir()
    (tmp_path / "pictures" / "one.png").write_bytes(ONE.data)
    row = {
        "question": "Is x < 3 in <image 2>, as <image 2> seems?",
        "options": ["<image 1>", "no"],
        "answer": "A",
        "Image 1": "pictures\\one.png",
        "image_2": "data:image/png;base64," + base64.b64encode(TWO.data).decode(),
    }
    suite = load(tmp_path, json.dumps(row), "suite.jsonl", prompt="step_by_step")
    assert shown(suite).startswith(
        "Question: Is x < 3 in image 2: [2], as image 2 seems?\nChoices:\nA. [1]\nB. no\nThink step"
    )
    assert suite.max_tokens == 1024
    assert suite_modalities(suite.spec) == {"image"}


def test_unmentioned_media_come_first_and_are_in_the_fingerprint(tmp_path):
    def suite(name, *pictures):
        images = [{"bytes": picture.data, "path": None} for picture in pictures]
        return load(tmp_path, parquet([{"question": "Sum?", "answer": 3, "images": images}]), name)

    assert shown(suite("a.parquet", ONE, TWO)).startswith("[1][2]Sum?")
    assert suite("b.parquet", ONE).fingerprint != suite("c.parquet", TWO).fingerprint


def test_a_sample_depends_on_its_seed_and_not_on_the_order_of_rows(tmp_path):
    rows = [f"{n},q{n},{n}\n" for n in range(30)]

    def ids(name, rows, **settings):
        suite = load(tmp_path, "id,question,answer\n" + "".join(rows), name, sample=4, **settings)
        return [question.id for question in suite.questions]

    assert ids("a.csv", rows) == ids("b.csv", rows[::-1]) != ids("c.csv", rows, seed=1)
    assert ids("d.csv", rows, selection="first") == ["0", "1", "10", "11"]


@pytest.mark.parametrize("key", [{"revision": "v1"}, {"selection": "first"}, {"seed": 3}])
def test_a_key_that_would_be_ignored_is_refused(tmp_path, key):
    with pytest.raises(UsageError, match="would be ignored"):
        load(tmp_path, CSV, **key)


def test_a_misspelt_name_lists_the_built_in_suites():
    with pytest.raises(UsageError, match="mmmu and visual"):
        suite_modalities(Suite(source="visaul"))
