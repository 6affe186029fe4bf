import pytest

from servegate._records.errors import RunnerError, ServerError
from servegate._system.processes import faults

CASCADE = """\
(APIServer pid=1) WARNING 01-01 [utils.py:9] ImportError: an optional library is missing
(APIServer pid=1) ERROR 01-01 [serving.py:5] ValueError: the prompt is too long
(APIServer pid=1) INFO:     127.0.0.1:1 - "POST /v1/chat/completions HTTP/1.1" 400 Bad Request
(Worker pid=3) ERROR 01-01 [executor.py:7] Traceback (most recent call last):
(Worker pid=3) ERROR 01-01 [executor.py:7]     except KeyError:
(Worker pid=3) ERROR 01-01 [executor.py:7] \x1b[31mRuntimeError: cannot reshape tensor\x1b[0m
(APIServer pid=1) INFO:     127.0.0.1:2 - "POST /v1/chat/completions HTTP/1.1" 200 OK
(EngineCore pid=2) ERROR 01-01 [core.py:3]     raise RuntimeError(
(EngineCore pid=2) ERROR 01-01 [core.py:3] RuntimeError: a step went wrong
(APIServer pid=1) vllm.v1.engine.exceptions.EngineDeadError: EngineCore encountered an issue.
(APIServer pid=1) INFO:     127.0.0.1:3 - "POST /v1/completions HTTP/1.1" 500 Internal Server Error
(APIServer pid=1) INFO:     Shutting down"""


def explain(log, status=1):
    return faults.explain(log.splitlines(), status, faults.oom_kills())


@pytest.mark.parametrize(
    ("log", "root"),
    [
        (CASCADE, "RuntimeError: cannot reshape tensor"),
        ("KeyError: 'a'\nINFO model loaded\nAssertionError", "AssertionError"),
        ("load: ok\nmain: failed to load model\nmain: exiting", "main: failed to load model"),
        ("usage: s [-h]\ns: error: unrecognized arguments: --x", "unrecognized arguments: --x"),
        ("one\nlast words\n\n", "last words"),
        ("", "with nothing in its log"),
        ("WARNING 429 from huggingface.co, retrying\nTypeError: bad", "TypeError: bad"),
        ("INFO retrying after out of memory\nINFO fine\nKeyError: 'x'", "KeyError: 'x'"),
    ],
)
def test_the_root_error_is_the_servers_fault(log, root):
    error = explain(log)
    assert type(error) is ServerError
    assert str(error).endswith(root)


@pytest.mark.parametrize(
    ("log", "status", "advice"),
    [
        ("", 132, "without kernels"),
        (
            "Fatal Python error: Illegal instruction\nRuntimeError: See root cause",
            1,
            "without kernels",
        ),
        ("RuntimeError: DefaultCPUAllocator: can't allocate memory", 1, "out of memory"),
        ("MemoryError", 1, "out of memory"),
        ("ERROR: [Errno 98] error while attempting to bind: address already in use", 1, "port"),
        ("OSError: [Errno 28] No space left on device", 1, "cache prune"),
        ("httpx.HTTPStatusError: 401\nerrors.GatedRepoError: no access", 1, "HF_TOKEN"),
        ("HTTPError: 429 Too Many Requests for url: https://huggingface.co/m", 1, "HF_TOKEN"),
        ("docker: Error response from daemon: no such device", 125, "container engine"),
    ],
)
def test_known_runner_faults_get_advice(log, status, advice):
    error = explain(log, status)
    assert type(error) is RunnerError
    assert advice in str(error)


def test_sigkill_is_out_of_memory_only_if_the_kernel_says_so(monkeypatch):
    monkeypatch.setattr(faults, "oom_kills", lambda: 4)
    assert type(faults.explain([], -9, 4)) is ServerError
    assert type(faults.explain([], -9, 3)) is RunnerError
    assert type(faults.explain([], -11, 3)) is ServerError


def test_the_excerpt_has_the_root_and_the_end():
    log = explain("ValueError: root\n" + "noise\n" * 500 + "the end").log.splitlines()
    assert (log[0], log[-1]) == ("ValueError: root", "the end")
    assert len(log) <= 40


def test_a_worker_killed_for_memory_is_found_behind_a_long_dump(monkeypatch):
    monkeypatch.setattr(faults, "oom_kills", lambda: 1)
    log = ["ERROR Worker proc W-0 died unexpectedly (exit code: -9)", *["ERROR   state"] * 600]
    assert "out of memory" in str(faults.explain(log, 0, 0))
    assert type(faults.explain(log, 0, 1)) is ServerError


@pytest.mark.parametrize("margin", ["", "(APIServer pid=7) "])
@pytest.mark.parametrize(
    "error",
    [
        "pydantic_core.ValidationError: 1 validation error for ModelConfig\n"
        "  Value error, it is too long [type=value_error, input_value=1]\n"
        "    For further information visit https://errors.pydantic.dev",
        "ValidationError: 1 validation error for CacheConfig\nblock_size\n  it is too long",
        "RuntimeError: Error(s) in loading state_dict for Llama:\n  it is too long",
    ],
)
def test_a_root_error_of_several_lines_keeps_its_reason(error, margin):
    root = faults.summary([margin + line for line in error.splitlines()])[0]
    assert (root.endswith(" it is too long"), "pid=" in root) == (True, False)
