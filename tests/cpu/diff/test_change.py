"""A change to an engine's checkout: what it touches, what it chooses, and which lines ran."""

import json
from pathlib import Path

import pytest

from servegate._engines.table import ENGINES
from servegate._models.family import families
from servegate._models.parrot.build import tokenizer_of
from servegate._records.generated import FileLines, Share
from servegate._reports.annotations import annotations
from servegate._run.resolve import following
from servegate._run.resolve.change import changed_code
from servegate._run.resolve.commits import against_commit
from servegate._run.resolve.options import Options
from servegate._run.resolve.runners import runners_of
from servegate._run.resolve.suggested import suggested
from servegate._run.runner.changed_lines import change_result, has_missed, judge_share, named_lines
from servegate._servers.launch.parrot import parrot_config
from support.scratch_git import Repository

SOURCE = """\
LIMIT = 4


def clamp(request):
    # Why.
    if request.top_k > LIMIT:
        request.top_k = min(
            LIMIT,
            request.top_k,
        )
    request.seen = True
    return request
"""
FILE = Path("vllm/clamp.py")


def change_of(tmp_path, old, new):
    for side, text in (("base", SOURCE), ("head", SOURCE.replace(old, new))):
        (tmp_path / side / FILE).parent.mkdir(parents=True)
        (tmp_path / side / FILE).write_text(text)
    return changed_code(tmp_path / "base", tmp_path / "head", [FILE, Path("README.md")])


@pytest.mark.parametrize(
    ("old", "new", "statements", "symbols"),
    [
        ("> LIMIT", ">= LIMIT", [6], {"clamp"}),
        ("            LIMIT,", "            7,", [7], {"clamp"}),
        ("    request.seen = True\n", "", [11], {"clamp"}),
        ("    request.seen", "        request.seen", [11], {"clamp"}),
        ("LIMIT = 4", "LIMIT = 5", [], {"LIMIT"}),
    ],
)
def test_a_changed_line_is_its_statement(tmp_path, old, new, statements, symbols):
    (file,) = change_of(tmp_path, old, new)
    assert (file.statements, file.symbols) == (statements, symbols)


@pytest.mark.parametrize("new", ["# Another reason.", "", "def broken(:"])
def test_a_comment_is_no_change_and_a_broken_file_is_left_to_the_start(tmp_path, new):
    assert change_of(tmp_path, "# Why.", new) == []


def test_a_literal_that_could_name_a_file_or_a_host_is_never_sent(tmp_path):
    literals = '("auto", 2.5, "/etc/passwd", "http://host", "C:x", None, "a long, whole sentence")'
    (file,) = change_of(tmp_path, "True", literals)
    assert file.literals == ["auto", 2.5]
    assert "top_k" in file.words


def test_a_changed_line_brings_the_helpers_and_constants_that_it_names(tmp_path):
    helpers = "def cut(r):\n    return r.side == 'left'\ndef other(r):\n    return r.echo + 9\n"
    for side, new in (("base", "cut(request) < LIMIT"), ("head", "True")):
        (tmp_path / side / FILE).parent.mkdir(parents=True)
        (tmp_path / side / FILE).write_text(SOURCE.replace("True", new) + helpers)
    (file,) = changed_code(tmp_path / "base", tmp_path / "head", [FILE])
    assert file.literals == [4, "left"]
    assert file.words & {"side", "echo"} == {"side"}


def test_the_lines_that_never_ran_are_listed_and_a_plan_can_require_a_share(tmp_path):
    change = change_of(tmp_path, "top_k", "top_p")
    result = change_result(change, [], [{"vllm/clamp.py": "6,11-12"}, {"llm/clamp.py": "7"}])
    assert (result.statements, result.files) == (Share(1, 2), {str(FILE): FileLines("6", "7")})
    assert named_lines(change, {"vllm/clamp.py": "6,12"}) == "vllm/clamp.py:6"
    (note,) = annotations(result)
    assert note.startswith("::notice file=vllm/clamp.py,line=7,endLine=7,")
    verdicts = [[one.verdict for one in judge_share(result, least)] for least in (0, 0.5, 0.6)]
    assert verdicts == [[], ["pass"], ["fail"]]


ENGINE = {
    "servegate.yaml": "servers:\n  p: {engine: vllm, parrot: true, "
    "source: {package: vllm, tree: .}}",
    "vllm/__init__.py": "",
    "vllm/sampling_params.py": "def verify(params):\n    return OLD\n",
    "vllm/lora/layers.py": "def scale():\n    return OLD\n",
    "vllm/tool_parsers/__init__.py": 'TABLE = {"hermes": ("hermes", "HermesParser"), '
    '"pythonic": ("pythonic", "PythonicParser"), "llama3_json": ("llama", "LlamaParser")}\n',
    "vllm/tool_parsers/utils.py": "def literal(text):\n    return OLD\n",
    "vllm/tool_parsers/hermes.py": "class HermesParser:\n    def parse(self):\n        OLD\n",
    "vllm/tool_parsers/llama.py": "class LlamaParser:\n    def parse(self):\n        OLD\n",
    "vllm/tool_parsers/pythonic.py": "from .utils import literal\n\n\n"
    "class PythonicParser:\n    def parse(self):\n        literal(1)\n",
    "vllm/harmony_utils.py": "def headers():\n    return OLD\n",
    "vllm/tool_parsers/tags.py": "def _glm_4_7_format():\n    return OLD\n",
    "vllm/serving.py": "class OpenAIServing:\n    def beam(self):\n        OLD\n",
    "tests/test_lora.py": "def test():\n    return OLD\n",
}


@pytest.mark.parametrize(
    ("file", "new", "servers", "is_narrowed"),
    [
        ("vllm/sampling_params.py", "params.top_k", ["p"], False),
        ("vllm/sampling_params.py", "params.lora_request", ["p", "p+lora"], False),
        ("vllm/lora/layers.py", "2", ["p+lora", "p"], True),
        ("vllm/lora/layers.py", "audio", ["p+lora", "p+audio", "p"], True),
        ("vllm/tool_parsers/utils.py", "text", ["p+pythonic", "p"], True),
        ("vllm/tool_parsers/hermes.py", "2", ["p"], False),
        ("vllm/harmony_utils.py", "2", ["p", "p+openai"], False),
        ("vllm/tool_parsers/tags.py", "2", ["p", "p+glm47"], False),
        ("vllm/serving.py", "2", ["p"], False),
        ("tests/test_lora.py", "lora", ["p"], False),
    ],
)
def test_the_change_chooses_the_servers(workdir, file, new, servers, is_narrowed):
    repo = Repository(workdir)
    repo.commit("Start", ENGINE)
    repo.write({file: ENGINE[file].replace("OLD", new)})
    with against_commit(None, Options(in_diff=True), "HEAD", []) as plan:
        assert [one.name for one in plan.servers] == servers
        own = next(one for one in plan.servers if one.name == "p")
        assert ("all" not in own.head.slot.asked) == is_narrowed
        assert len(plan.chosen) == len(servers) - 1 + is_narrowed


@pytest.mark.parametrize(
    ("old", "new", "is_local"),
    [("> LIMIT", ">= LIMIT", True), ("= 4", "= 5", False), ("def ", "@cache\ndef ", False)],
)
def test_a_change_is_local_only_inside_functions(tmp_path, old, new, is_local):
    assert change_of(tmp_path, old, new)[0].is_local == is_local


OPTIONS = {
    "vllm/engine/arg_utils.py": 'FLAGS = ["--max-logprobs", "--logprobs-mode", "--strict", '
    '"--trust-remote-code", "--chat-file"]\n',
    "vllm/config/model.py": """\
Mode = Literal["raw", "processed", "logits"]


class ModelConfig:
    max_logprobs: int = Field(default=20, ge=-1)
    logprobs_mode: Mode = "raw"
    strict: bool = True
    internal: bool = False
    trust_remote_code: bool = False
    chat_file: str | None = None
""",
    "vllm/config/pooler.py": "class PoolerConfig:\n    chunked: bool = False\n",
    "vllm/envs.py": "if TYPE_CHECKING:\n    VLLM_QUICK: bool = False\n",
}


@pytest.mark.parametrize(
    ("new", "args", "env"),
    [
        ("c.max_logprobs or c.strict", ["--max-logprobs", "2", "--no-strict"], {}),
        ('c.logprobs_mode == "logits"', ["--logprobs-mode", "logits"], {}),
        ("c.chunked or envs.VLLM_QUICK", ["--pooler-config.chunked", "true"], {"VLLM_QUICK": "1"}),
        ("c.internal or c.trust_remote_code or c.chat_file", None, None),
    ],
)
def test_the_options_that_a_change_reads_get_another_value(workdir, new, args, env):
    repo, file = Repository(workdir), "vllm/sampling_params.py"
    repo.commit("Start", ENGINE | OPTIONS)
    repo.write({file: ENGINE[file].replace("OLD", new)})
    with against_commit(None, Options(in_diff=True), "HEAD", []) as plan:
        tried = [side.slot.spec for one in plan.servers[1:] for side in (one.base, one.head)]
        assert [(spec.args, spec.env) for spec in tried] == [(args, env)] * (2 if args else 0)


SGLANG_FIELDS = """\
class Serving(msgspec.Struct):
    allow_auto_truncate: A[bool, "Cuts a long prompt."] = False
    page_size: A[Optional[int], Arg(help="Tokens in a page.")] = None
    policy: A[str, Arg(help="The order.", choices=["fcfs", "lpm", "random"])] = "fcfs"
    chat_template: A[Optional[str], "A file."] = None
    allow_private_media_hosts: A[bool, "Fetches from anywhere."] = False
"""


def test_sglang_declares_its_flags_beside_their_help(tmp_path):
    (file := tmp_path / "srt/arg_groups/fields/serving.py").parent.mkdir(parents=True)
    file.write_text(SGLANG_FIELDS)
    text = 'a.allow_auto_truncate, a.page_size, a.policy == "random", a.chat_template'
    sources = ENGINES["sglang"].launch.package.checkout.options
    found = suggested(tmp_path, sources, f"{text}, a.allow_private_media_hosts")
    assert found.args == ["--allow-auto-truncate", "--page-size", "16", "--policy", "random"]


@pytest.mark.parametrize(
    ("new", "parsers", "adds_bos"),
    [
        ("self.parser is None", set(), False),
        ("self._reasoning_parser is not None", {"tool"}, False),
        ("self._reasoning_parser is None or self._tool_parser is None", {"reasoning"}, False),
        ("params.add_special_tokens", {"tool", "reasoning"}, True),
    ],
)
def test_a_change_gets_a_parrot_with_what_it_asks_about(workdir, new, parsers, adds_bos):
    repo, file = Repository(workdir), "vllm/sampling_params.py"
    repo.commit("Start", ENGINE | OPTIONS)
    repo.write({file: ENGINE[file].replace("OLD", new)})
    with against_commit(None, Options(in_diff=True), "HEAD", []) as plan:
        spec = plan.servers[-1].head.slot.spec
        flags = parrot_config(spec).names
        kinds = {"tool": "--tool-call-parser", "reasoning": "--reasoning-parser"}
        assert {kind for kind, flag in kinds.items() if flag in flags} == parsers
        assert (tokenizer_of(spec).named("bos") is not None) == adds_bos


def test_a_setting_that_the_file_mentions_waits_until_a_function_has_not_run(workdir):
    repo, file = Repository(workdir), "vllm/sampling_params.py"
    source = f"{ENGINE[file]}\n\ndef other():\n    return lora_request\n"
    repo.commit("Start", ENGINE | {file: source})
    repo.write({file: source.replace("OLD", "1")})
    with against_commit(None, Options(in_diff=True), "HEAD", []) as plan:
        assert [one.name for one in plan.servers] == ["p", "p+lora"]
        assert "had not run" in plan.servers[1].chosen.if_missed
        assert [has_missed(plan.change, [{file: ran}]) for ran in ("2", "6")] == [False, True]


RUNNERS = {
    "vllm/serving.py": {"image audio": "OpenAIServing.beam", "lora": "other"},
    "vllm/tool_parsers/utils.py": {"llama3_json": "literal"},
}


@pytest.mark.parametrize(
    ("file", "new", "servers", "is_narrowed"),
    [
        ("vllm/serving.py", "return 2", ["p+image", "p"], True),
        ("vllm/serving.py", "audio or lora_request", ["p+audio", "p"], True),
        ("vllm/serving.py", "2\nLIMIT = lora_request", ["p", "p+image", "p+lora"], False),
        ("vllm/serving.py", "self.is_mistral", ["p+image", "p+mistral", "p"], True),
        ("vllm/lora/layers.py", "dp_rank", ["p+lora", "p"], True),
        ("vllm/tool_parsers/utils.py", "2", ["p+llama3_json", "p"], True),
        ("vllm/sampling_params.py", "2", ["p"], False),
    ],
)
def test_the_servers_that_were_seen_to_run_a_function_go_before_any_guess(
    workdir, tmp_path_factory, monkeypatch, file, new, servers, is_narrowed
):
    (table := tmp_path_factory.mktemp("table") / "runners.json").write_text(json.dumps(RUNNERS))
    monkeypatch.setattr(following, "runners_of", lambda _, *rest: runners_of(table, *rest))
    repo = Repository(workdir)
    repo.commit("Start", ENGINE)
    repo.write({file: ENGINE[file].replace("OLD", new)})
    with against_commit(None, Options(in_diff=True), "HEAD", []) as plan:
        certain = {o.name: o for o in plan.servers if not (o.chosen and o.chosen.if_missed)}
        assert [*certain] == servers
        assert ("all" not in certain["p"].head.slot.asked) == is_narrowed


def test_the_table_of_runners_names_only_families_and_settings():
    engine = ENGINES["vllm"]
    table = json.loads(engine.launch.package.checkout.runners.read_text())
    named = {name for listed in table.values() for servers in listed for name in servers.split()}
    settings = {one.name for one in engine.settings}
    assert {"lora", "image", "pythonic"} <= named <= {*families(), *settings}
    assert settings.isdisjoint(families())


def test_flags_are_tried_on_the_parrot_that_sees_if_that_is_chosen(workdir):
    repo, file = Repository(workdir), "vllm/sampling_params.py"
    repo.commit("Start", ENGINE | OPTIONS)
    repo.write({file: ENGINE[file].replace("OLD", "c.strict and c.skip_mm_cache")})
    with against_commit(None, Options(in_diff=True), "HEAD", []) as plan:
        assert [one.name for one in plan.servers] == ["p", "p+image", "p+image+flags"]
