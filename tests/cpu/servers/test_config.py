"""A server's config, and the launcher that starts it."""

import dataclasses
import os
from contextlib import ExitStack
from pathlib import Path

import pytest
from msgspec.structs import replace

from servegate._engines.table import ENGINES
from servegate._plan.servers import Pair, Role, Server, Variant
from servegate._records.finding import Scope
from servegate._run.pair.servers import _half
from servegate._servers.blame import setup_of
from servegate._servers.config import Defaults, ServerConfig
from servegate._servers.configure import plan_config
from servegate._servers.engine_settings import as_written, with_settings
from servegate._servers.launch.container import container_config, pod_command
from servegate._servers.launch.parrot import parrot_config
from servegate._servers.launch.program import CommandLauncher
from servegate._servers.serve import serve
from servegate._servers.validate import validate_server
from servegate._servers.workspace import Workspace
from support.launching import MOCK_COMMAND, executable, launch_request


def test_the_users_words_are_read_in_any_spelling_and_passed_as_they_are():
    args = ["first", "-c", "9", "--max_len=3", "--no-jinja", "--seed", "-1", "--names", "a", "b"]
    config = ServerConfig.parse(args, {"A": "1"}, {"-c": "--ctx-size"})
    assert config.args == args
    assert config.values == {
        "--ctx-size": "9",
        "--max-len": "3",
        "--no-jinja": None,
        "--seed": "-1",
        "--names": "a",
    }
    assert (config.has("--jinja"), config.has("--other"), config.value("A")) == (True, False, "1")
    assert config.without("--jinja", "--names", "--ctx-size").args == ["first", args[3], *args[5:7]]


def test_the_user_wins_over_defaults_and_a_later_layer_over_an_earlier():
    config = ServerConfig.parse(["--a=0"], {"A": "0"}).with_defaults(
        Defaults("engine", {"--a": "1", "--b": "1", "--c": None}, {"A": "1", "B": "1"}),
        Defaults("setting", {"--b": "2"}),
    )
    assert (config.args, config.env) == (["--b", "2", "--c", "--a=0"], {"A": "0", "B": "1"})
    assert [flag.origin for flag in config.flags] == ["setting", "engine", "user"]
    assert config.of("engine").env == {"B": "1"}


def test_each_flag_and_file_of_a_server_has_its_origin():
    spec = Server(engine="vllm", parrot=True, args=["--lora", "/adapter"])
    spec = with_settings(spec, ["small_chunks"])
    config = container_config(replace(spec, model="/parrot"), parrot_config(spec))
    origins = {flag.name: flag.origin for flag in config.flags}
    names = ("--enforce-eager", "--tool-call-parser", "--max-num-seqs", "--lora")
    assert [origins[name] for name in names] == ["engine", "model", "setting", "user"]
    assert config.files == {Path("/parrot"): "model", Path("/adapter"): "user"}


def test_an_engine_can_share_the_parser_names_of_another(monkeypatch):
    vllm = ENGINES["vllm"]
    for named_as, parser in ((None, None), ("vllm", "hermes")):
        parsers = dataclasses.replace(vllm.parsers, named_as=named_as)
        monkeypatch.setitem(
            ENGINES, "fork", dataclasses.replace(vllm, name="fork", parsers=parsers)
        )
        config = parrot_config(Server(engine="fork", parrot=True))
        assert config.value("--tool-call-parser") == parser


@pytest.mark.parametrize(("args", "is_ours"), [([], True), (["--kv-transfer-config={}"], False)])
def test_the_connector_of_a_pair_is_not_the_users_flag(args, is_ours):
    half = _half(Server(engine="vllm", model="org/m", pair=Pair()), "decode", Role(args=args))
    config = container_config(half, plan_config(half))
    assert (config.of("user").args, "kv_consumer" in " ".join(config.args)) == (args, is_ours)
    refusal = "unrecognized arguments: --kv-transfer-config {}"
    assert bool(setup_of(half, config, config.args).flag_advice(refusal)) == is_ours


def test_named_settings_are_a_variant_only_in_a_plan():
    spec = with_settings(Server(engine="vllm"), ["bfloat16"])
    assert (spec.switched_on, spec.variants) == (("bfloat16",), {})
    variants = {"settings": Variant(settings=["bfloat16"])}
    assert as_written(spec) == Server(engine="vllm", variants=variants)


@pytest.mark.parametrize(("args", "count"), [([], 0), (["-t", "7"], 2)])
def test_a_pod_gets_only_the_users_count_of_threads(args, count):
    words, _ = pod_command(Server(engine="llama.cpp", model="org/m", args=args), 80)
    assert sum(word in ("--threads", "-t", "7") for word in words) == count


def test_the_hook_follows_each_stop(tmp_path):
    ended = []

    class Watching(CommandLauncher):
        def after_stop(self):
            ended.append(process.ended(30))

    with ExitStack() as stack:
        request = launch_request(tmp_path, stack, command=MOCK_COMMAND.replace("{port}", "0"))
        launcher = Watching(request=request, model_name=None)
        with launcher.start(request.config) as process:
            assert ended == []
        with pytest.raises(KeyError), launcher.start(request.config) as process:
            raise KeyError
    assert ended == [True, True]


def test_a_server_starts_and_restarts_in_its_workspace(tmp_path, monkeypatch):
    executable(tmp_path / "go", '#!/bin/sh\necho "[$(pwd -P) $OURS$THEIRS]"; exec PYTHON MOCK "$@"')
    workspace = Workspace(cwd=tmp_path, environ={**os.environ, "THEIRS": "given"})
    monkeypatch.setenv("OURS", "leaked")
    spec = Server(command="./go --port {port}")
    validate_server(spec, workspace)
    with serve(Scope("s"), spec, logs=tmp_path, timeout=30, workspace=workspace) as live:
        live.restart()
        assert live.log_text().count(f"[{tmp_path.resolve()} given]") == 2
