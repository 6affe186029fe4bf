"""The same log is the runner's fault or the server's, by who chose what it complains of."""

import json
import sys
from types import SimpleNamespace

import pytest

from servegate._plan.servers import Server, Source
from servegate._records.errors import RunnerError, ServerError
from servegate._records.finding import Scope
from servegate._servers.blame import setup_of
from servegate._servers.configure import plan_config
from servegate._servers.launch.container import container_config, image_args
from servegate._servers.preflight import preflight
from servegate._system.processes import faults
from servegate._system.processes.blame import USERS_OWN
from support.cli import servegate
from support.launching import container_engine, executable, publish, serving
from support.plans import write_plan

HANDLED = "\n\nDuring handling of the above exception, another exception occurred:\n\nTraceback:\n"
NO_SNDFILE = HANDLED.join(
    [
        "ModuleNotFoundError: No module named '_soundfile_data'",
        "OSError: sndfile library not found using ctypes.util.find_library",
        "OSError: cannot load library 'libsndfile.so': libsndfile.so: cannot open shared object "
        "file: No such file or directory",
    ]
)
NO_LIBRARY = "OSError: libx.so.1: cannot open shared object file: No such file or directory"
PARENT = (
    "INFO waiting\n" + "  File 'x.py'\n" * 60 + "RuntimeError: Engine core initialization failed"
)
KV = (
    "ValueError: To serve at least one request with the model's max seq len (4096), (1.5 GiB KV "
    "cache is needed, which is larger than the available KV cache memory (1.0 GiB)."
)
CONTEXT = (
    "pydantic_core._pydantic_core.ValidationError: 1 validation error for ModelConfig\n"
    "  Value error, User-specified max_model_len (4096) is greater than the derived max_model_len"
)
NUM2WORDS = "ImportError: Package `num2words` is required to run SmolVLM processor."
NO_MODULE = "ModuleNotFoundError: No module named 'extra'"
NO_FLAG = "usage: s [--dtype D]\ns: error: unrecognized arguments: "
OWN_WHEEL = {"source": Source(wheel="mine.whl")}


def explain(log, status=1, launcher="container", **keys):
    spec = Server(**{"engine": "vllm", "model": "org/m"} | keys)
    config = container_config(spec, plan_config(spec))
    words = image_args(spec, config, "0.0.0.0", 1)
    ours = setup_of(spec, config, words, in_container=launcher == "container")
    setup = USERS_OWN if launcher == "command" else ours
    return faults.explain(log.splitlines(), status, faults.oom_kills(), setup)


@pytest.mark.parametrize("launcher", ["container", "command"])
@pytest.mark.parametrize(
    ("log", "said"),
    [
        (NO_SNDFILE, r"status 1: OSError: cannot load library.*lacks the library libsndfile\.so"),
        (NO_LIBRARY + HANDLED + "ImportError: no backend", r"lacks the library libx\.so\.1"),
        ("s: error while loading shared libraries: " + NO_LIBRARY[9:], r"library libx\.so\.1"),
        ("ImportError: dlopen(a.so): Library not loaded: @rpath/libomp.dylib", "library .*libomp"),
        ("ImportError: /lib/libc.so.6: version `GLIBC_2.38' not found", "needs GLIBC_2.38"),
        ("s: libstdc++.so.6: version `GLIBCXX_3.4.32' not found", "needs GLIBCXX_3.4.32"),
        ("exec /opt/venv/bin/vllm: exec format error", "another architecture"),
        (
            "Fatal Python error: Illegal instruction\n" + PARENT,
            "Illegal instruction.*without kernels",
        ),
        (
            "ERROR Worker proc W-0 died unexpectedly (exit code: -4), so\n" + PARENT,
            "without kernels",
        ),
        (PARENT + ". Failed core proc(s): {'EngineCore': -4}", "without kernels"),
        ("RuntimeError: Insufficient space in /dev/shm for x: 160 MiB required", "shm-size"),
        ("RuntimeError: unable to write to file </torch_1>: No space left on device", "shm-size"),
        ("InductorError: InvalidCxxCompiler: No working C++ compiler found", "Install gcc"),
        ("MemoryError" + HANDLED + "AttributeError: no engine", "out of memory"),
    ],
)
def test_what_the_machine_lacks_is_never_the_servers_fault(log, said, launcher):
    with pytest.raises(RunnerError, match=said):
        raise explain(log, launcher=launcher)


@pytest.mark.parametrize(
    ("log", "said", "theirs"),
    [
        (
            KV,
            "set VLLM_CPU_KVCACHE_SPACE to 1",
            {"env": {"VLLM_CPU_KVCACHE_SPACE": "1"}, "context_length": 4096},
        ),
        (
            KV,
            "under `env`",
            {"args": ["--num-gpu-blocks-override", "2", "--max-model-len", "4096"]},
        ),
        (KV, "under `env`", {"launcher": "command"}),
        (CONTEXT, "set --max-model-len to 4096", {"context_length": 4096}),
        (CONTEXT, "set `context_length`", {"args": ["--max_model_len=4096"]}),
        (NUM2WORDS, "image lacks num2words", {"source": Source(image="mine:1")}),
        (NO_MODULE, "lacks extra", OWN_WHEEL),
        (NO_MODULE, "lacks extra", {"source": Source(packages=["plugin"])}),
        (NO_MODULE, "lacks extra", {"args": ["--worker-cls", "extra.Worker"]}),
        (
            "ImportError: \nX requires the timm library but it was not found",
            "lacks timm",
            OWN_WHEEL,
        ),
        ("python: No module named vllm.entrypoints.x", "through vllm.entrypoints.x", OWN_WHEEL),
        (NO_FLAG + "--enforce-eager", "passes --enforce-eager", {"args": ["--enforce-eager"]}),
        (
            "Error\n\u2502 No such option: --host (Possible options: --x) \u2502\n\u2570",
            "No such option: --host.*passes --host",
            {"args": ["--host", "::"]},
        ),
        ("error: invalid argument: --port", "passes --port", {"launcher": "command"}),
    ],
)
def test_our_choice_is_our_fault_and_the_users_is_not(log, said, theirs):
    with pytest.raises(RunnerError, match=said):
        raise explain(log)
    assert type(explain(log, **theirs)) is ServerError


@pytest.mark.parametrize(
    ("log", "root"),
    [
        (NO_MODULE + HANDLED + "TypeError: a bug", "TypeError: a bug"),
        (NO_LIBRARY + HANDLED + "TypeError: a bug", "TypeError: a bug"),
        (f"WARNING {NO_LIBRARY}\nKeyError: 'a'", "KeyError: 'a'"),
        (f"KeyError: 'a'\nWARNING Failed to import: {NO_LIBRARY}", "KeyError: 'a'"),
        (f"WARNING {NO_LIBRARY}", "No such file or directory"),
        ("ValueError: \nthe reason", "ValueError: the reason"),
        ("TypeError: a bug" + HANDLED + "AttributeError: in the clean-up", "TypeError: a bug"),
        ("ModuleNotFoundError: No module named 'vllm.gone'", "'vllm.gone'"),
        (NO_FLAG + "--enforce-eager --mine", "--mine"),
        ("Worker proc W-0 died unexpectedly (exit code: -11)\n" + PARENT, "(exit code: -11)"),
    ],
)
def test_a_crash_stays_the_servers(log, root):
    error = explain(log, args=["--mine"])
    assert type(error) is ServerError
    assert str(error).endswith(root)


@pytest.mark.parametrize(
    ("launcher", "free", "kind"),
    [
        ("uv", 64 << 20, RunnerError),
        ("uv", 8 << 30, ServerError),
        ("container", 8 << 30, RunnerError),
    ],
)
def test_a_bus_error_is_blamed_on_shared_memory_where_that_is_small(
    monkeypatch, launcher, free, kind
):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=free))
    assert type(explain("", -7, launcher)) is kind
    assert type(explain("Fatal Python error: Bus error\n" + PARENT, 1, launcher)) is kind


def test_a_worker_that_dies_of_sigill_says_so_though_its_parent_does_not(tmp_path):
    worker = "import os, resource; resource.setrlimit(4, (0, 0)); os.kill(os.getpid(), 4)"
    parent = (
        f"import subprocess, sys; subprocess.run([sys.executable, '-S', '-c', {worker!r}])\n"
        "raise RuntimeError('Engine core initialization failed')"
    )
    with (
        pytest.raises(RunnerError, match=r"status 1.*without kernels"),
        serving(tmp_path, command=f"{sys.executable} -S -c", args=[parent, "{port}"]),
    ):
        pass


def test_a_container_gets_the_fault_handler_and_our_settings_are_known(tmp_path, monkeypatch):
    monkeypatch.setenv("SERVEGATE_CONTAINER", str(container_engine(tmp_path)))
    with serving(tmp_path, engine="vllm", model="org/m") as live:
        assert "context_length" in live.our_limit("This model's maximum context length is 4096")
        assert live.our_limit("something else") is None
    assert "-e PYTHONFAULTHANDLER " in (tmp_path / "calls").read_text()
    assert "PYTHONFAULTHANDLER=1" in (tmp_path / "env").read_text()


@pytest.mark.parametrize(("own", "status"), [({}, 3), ({"context_length": 4096}, 1)])
def test_a_request_beyond_the_context_is_ours_only_if_we_chose_it(
    workdir, monkeypatch, own, status
):
    docker = container_engine(workdir)
    docker.write_text(docker.read_text().replace('"$2" ;;\nesac', '"$2" --context 4096 ;;\nesac'))
    monkeypatch.setenv("SERVEGATE_CONTAINER", str(docker))
    case = {"name": "long", "requests": 1, "input_tokens": 9000}
    write_plan(workdir, {"llm": {"engine": "vllm", "model": "org/m", **own}}, [case])
    result = servegate("run")
    assert result.exit_code == status
    assert ("Raise `context_length`" in result.stdout) is (status == 3)


LATE = """#!PYTHON -S
import http.server, sys
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        print(sys.argv[2], flush=True)
        self.send_error(500)
http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


@pytest.mark.parametrize(("logged", "status"), [(NO_LIBRARY, 3), ("TypeError: a bug", 1)])
def test_a_library_that_is_missed_on_the_first_request(workdir, monkeypatch, logged, status):
    monkeypatch.setattr("servegate._run.runner.watchdog._DYING_S", 0)
    command = f"{executable(workdir / 'late', LATE)} {{port}} '{logged}'"
    assert servegate("run", "--command", command, "--case", "text").exit_code == status


def test_a_package_that_the_users_build_forgot_to_declare_is_exit_1(workdir):
    publish(workdir / "index", "num2words", "1")
    module = {"vllm/entrypoints/openai/api_server.py": "import forgotten"}
    wheel = publish(workdir / "dist", "vllm", "1", files=module)
    server = {"engine": "vllm", "model": str(workdir), "source": {"wheel": str(wheel)}}
    (workdir / "servegate.yaml").write_text(json.dumps({"servers": {"s": server}}))
    result = servegate("run")
    assert result.exit_code == 1
    assert "No module named 'forgotten'" in result.stdout


@pytest.fixture
def system(monkeypatch):
    def set_to(name="Linux", machine="x86_64", libc=("glibc", "2.36")):
        monkeypatch.setattr("platform.system", lambda: name)
        monkeypatch.setattr("platform.machine", lambda: machine)
        monkeypatch.setattr("platform.libc_ver", lambda: libc)

    return set_to


@pytest.mark.parametrize(
    ("keys", "release", "here", "said"),
    [
        (
            {"engine": "vllm"},
            "0.36.0",
            {"libc": ("glibc", "2.17")},
            "needs glibc 2.28 or newer, and this machine has glibc 2.17",
        ),
        ({"engine": "vllm"}, "latest", {}, None),
        ({"engine": "vllm"}, "0.29.0", {}, None),
        ({"engine": "vllm"}, "0.32.0", {"libc": ("glibc", "2.40")}, None),
        ({"engine": "vllm", "source": Source(package="vllm-cpu")}, "0.32.0", {}, None),
        ({"engine": "vllm"}, "0.32.0", {"name": "Darwin", "machine": "arm64"}, "is Darwin arm64"),
        ({}, None, {}, None),
        ({}, None, {"name": "Darwin", "machine": "arm64", "libc": ("", "")}, None),
        ({}, None, {"name": "Darwin"}, "is Darwin x86_64"),
        ({}, None, {"libc": ("", "")}, "needs glibc 2.28 or newer, and this machine has another"),
        (
            {"source": Source(wheel="e-1-cp38-abi3-manylinux_2_99_x86_64.whl")},
            None,
            {},
            "glibc 2.99",
        ),
        ({"source": Source(wheel="e-1-cp38-abi3-linux_s390x.whl")}, None, {}, "for linux_s390x"),
    ],
)
def test_preflight_names_the_c_library_and_the_architecture(system, keys, release, here, said):
    system(**here)
    first = preflight(Scope("s", release), Server(model="org/m", **keys))[0]
    assert first.ok == (said is None)
    assert (said or "installs") in first.text


def test_a_run_names_glibc_before_it_downloads_anything(workdir, system):
    system(libc=("glibc", "2.17"))
    result = servegate("run", "--engine", "vllm", "--case", "text")
    assert result.exit_code == 3
    assert "needs glibc 2.28" in result.stdout
    assert not (workdir / "cache").exists()


@pytest.mark.parametrize(
    ("process", "root"), [("APIServer", "RuntimeError: no driver"), ("Worker", "AssertionError")]
)
def test_an_earlier_error_of_a_request_is_not_what_killed_the_engine(process, root):
    log = [
        f"({process} pid=1) ERROR [serving.py:476] AssertionError",
        '(APIServer pid=1) INFO: 127.0.0.1:4 - "POST /v1/completions HTTP/1.1" 200 OK',
        "(EngineCore pid=2) ERROR [core.py:1102] EngineCore encountered a fatal error.",
        "(EngineCore pid=2) ERROR [core.py:1102] RuntimeError: no driver",
        "(APIServer pid=1) ERROR [async_llm.py:708] EngineDeadError: EngineCore had an issue",
    ]
    assert faults.summary(log)[0] == root


@pytest.mark.parametrize(
    "log",
    [
        "ValueError: the weights of org/sigillum-7b are damaged",
        "KeyError: no tensor in /models/OutOfMemory-repro",
        "ValueError: cannot resolve the rope type; see https://huggingface.co/docs/transformers",
    ],
)
def test_a_name_or_a_link_in_an_error_does_not_blame_the_machine(log):
    assert isinstance(explain(log), ServerError)


@pytest.mark.parametrize(
    ("log", "keys", "said"),
    [
        (KV, {"args": ["--num-gpu-blocks-override", "8"]}, "set --max-model-len to 4096"),
        (
            "ValueError: max_num_batched_tokens (512) is smaller than max_model_len (4096).",
            {"args": ["--max-num-batched-tokens", "512"]},
            "set --max-model-len to 4096",
        ),
        (
            "ValueError: Total number of attention heads (1) must be divisible by tensor parallel",
            {"args": ["-tp", "2"], "parrot": True},
            "chose the sizes of the parrot",
        ),
        (
            CONTEXT,
            {"args": ["--max-model-len", "99999"], "miniature": True},
            "chose the sizes of the miniature",
        ),
    ],
)
def test_a_flag_that_collides_with_a_size_of_ours_is_not_the_servers_fault(log, keys, said):
    error = explain(log, **keys)
    assert (type(error), said in str(error)) == (RunnerError, True)
