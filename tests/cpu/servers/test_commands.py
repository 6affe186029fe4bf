import pytest

from servegate._system.commands import CommandError, ask, output


def test_input_goes_in_and_bytes_that_are_not_text_come_out_replaced(tmp_path):
    argv = ["/bin/sh", "-c", r"cat; printf '\377'; echo $NAME"]
    assert output(argv, timeout=30, input="é", env={"NAME": "x"}) == "é\ufffdx\n"
    assert ask("pwd", "-P", cwd=tmp_path) == str(tmp_path.resolve())


@pytest.mark.parametrize(
    ("argv", "timeout", "reason"),
    [
        (["/no/such/program"], 30, "No such file"),
        (["/bin/sh", "-c", "echo broken >&2; exit 1"], 30, "^broken$"),
        (["/bin/sh", "-c", "exit 4"], 30, "exit status 4"),
        (["sleep", "60"], 0.1, r"no answer in 0\.1 s"),
    ],
)
def test_a_failure_gives_its_reason(argv, timeout, reason):
    with pytest.raises(CommandError, match=reason):
        output(argv, timeout=timeout)
    assert ask(*argv, timeout=timeout) is None
