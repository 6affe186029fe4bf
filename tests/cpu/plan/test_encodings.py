import codecs

import pytest

from servegate._records.errors import UsageError
from servegate._system.files import read_text

WESTERN = [
    "a",
    "é",
    "{}",
    "0.27.1 # é\n",
    "x: \u201chi\u201d \u2013 5€\n",
    "a: \x1b[0m\n",
    '<?xml version="1.0" encoding="shift_jis"?>é\n',
    "q,a\n" + "Größe ½ ± §¶ ©®,ÀÉÎÕÜ\n" * 200,
    "x: y\n" * 90_000 + "é\n",
]
OTHER = ["q,a\n日本の首都は?,東京\n", "# " + "日本語のテキストです。" * 40, "a: Привет 😀\n"]
SAVED = [
    *((name, "\ufeff") for name in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")),
    *((name, "") for name in ("utf-8", "utf-16-le", "utf-16-be", "cp1252")),
]


def read(tmp_path, data):
    (tmp_path / "file").write_bytes(data)
    return read_text(tmp_path / "file", "plan")


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("encoding", "mark"), SAVED)
def test_text_reads_the_same_however_it_was_saved(tmp_path, encoding, mark, line_end):
    for text in ["", *WESTERN, *([] if encoding == "cp1252" else OTHER)]:
        assert read(tmp_path, (mark + text.replace("\n", line_end)).encode(encoding)) == text


def test_the_end_of_file_mark_of_dos_is_dropped(tmp_path):
    assert read(tmp_path, b"a,b\r\n\x1a") == "a,b\n"


@pytest.mark.parametrize(
    "data",
    [
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
        "質問、答え\n".encode("shift_jis"),
        codecs.BOM_UTF8 + "é".encode() + b"\xe9",
        "a: é\n".encode("utf-16")[:-1],
    ],
    ids=["binary", "another code page", "damaged UTF-8", "cut UTF-16"],
)
def test_other_bytes_are_refused(tmp_path, data):
    with pytest.raises(UsageError, match="is not text in UTF-8, UTF-16 or Windows-1252"):
        read(tmp_path, data)
