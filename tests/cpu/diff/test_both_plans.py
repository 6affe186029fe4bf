"""What `--base-ref` asks of a head whose plan is narrower than its base's. Nothing is started."""

import json

import pytest

from servegate._plan.cases import Expect, Limits
from servegate._plan.servers import Server, Source
from servegate._records.errors import UsageError
from servegate._run.resolve.commits import against_commit
from servegate._run.resolve.moves import Move
from servegate._run.resolve.options import Options
from servegate._run.resolve.sides import Tree
from support.cli import servegate
from support.scratch_git import Repository

SERVER = {"command": "sh serve.sh {port} {release}", "releases": ["1"]}
CHAT = {"name": "own", "requests": 3}


def plan(server=None, others=None, **rest):
    servers = {"s": SERVER | (server or {})} | (others or {})
    return json.dumps({"servers": servers, "cases": [CHAT]} | rest)


@pytest.fixture
def repo(tmp_path, monkeypatch):
    repo = Repository(tmp_path / "project")
    monkeypatch.chdir(repo.root)
    return repo


@pytest.fixture
def change(repo):
    def both(base, head, **options):
        repo.commit("Base", {"servegate.yaml": base})
        repo.write({"servegate.yaml": head}) if head else (repo.root / "servegate.yaml").unlink()
        with against_commit(None, Options(**options), "HEAD", []) as found:
            return found

    return both


def head_of(both):
    [(_, base, head, _)] = both.servers
    assert (base.slot.work, base.slot.checks) == (head.slot.work, head.slot.checks)
    return head.slot


def pairs(both):
    return [(n, b.slot.scope.release, h.slot.scope.release) for n, b, h, _ in both.servers]


@pytest.mark.parametrize(
    "head", [plan(checks="basic"), plan({"checks": "basic"}), plan(probes=False), None]
)
def test_the_base_s_checks_still_run(change, head):
    everything = head_of(change(plan(), plan())).checks
    assert "usage" in {check.name for check in everything}
    assert head_of(change(plan(), head)).checks == everything


def test_options_narrow_both(change):
    base, head = plan(cases=[CHAT, "text"]), plan(cases=[CHAT, "chat"], probes=False)
    slot = head_of(change(base, head, checks=("usage",)))
    assert [case.name for case in slot.cases] == ["own", "chat", "text"]
    assert [check.name for check in slot.checks] == ["usage"]
    slot = head_of(change(base, plan(cases=["chat"]), cases=("own",), no_probes=True))
    assert ([case.name for case in slot.cases], slot.checks) == (["own"], [])
    with pytest.raises(UsageError, match="unknown case 'typo'"):
        change(base, head, cases=("typo",))


def test_the_stricter_of_each_rule_holds(change):
    strict = {
        "modalities": ["text", "image"],
        "require": ["usage"],
        "metrics": ["m_total"],
        "log": {"must": ["ready"], "must_not": ["oops"]},
        "limits": {"own": {"e2e_ms": 100, "output_tokens_per_s": 5}},
        "reasoning": True,
    }
    loose = {"perception": {"level": "tokens", "images": 1}, "margins": {"memory": 0.9}}
    lax = {"allowed_error_rate": 0.5, "limits": {"e2e_ms": 900, "output_tokens_per_s": 1}}
    both = change(
        plan(strict, cases=[CHAT | {"expect": {"text": "fox"}}, "images"], suites=["textual"]),
        plan(loose, cases=[CHAT | lax], margins={"timing": 0.9, "accuracy": 0.01}),
    )
    slot = head_of(both)
    spec, own = slot.spec, slot.cases[0]
    assert [work.title for work in slot.work] == ["own", "images", "textual"]
    assert (own.allowed_error_rate, own.expect) == (0, Expect(text="fox"))
    assert spec.limits_of(own) == Limits(e2e_ms=100, output_tokens_per_s=5)
    assert (spec.require, spec.metrics, spec.reasoning) == (["usage"], ["m_total"], True)
    assert (spec.log.must, spec.log.must_not) == (["ready"], ["oops"])
    assert (spec.modalities, slot.subject.media) == (["text", "image"], ("image",))
    assert (spec.perception.level, spec.perception.images) == (None, 2)
    assert (spec.margins.timing, spec.margins.memory, spec.margins.accuracy) == (0.1, 0.2, 0.01)
    assert both.loosened == []


@pytest.mark.parametrize(
    ("now", "names"),
    [
        ({"name": "renamed"}, ["renamed"]),
        ({"requests": 1}, ["own", "own.base"]),
        ({"expect": {"text": "e"}}, ["own", "own.base"]),
    ],
)
def test_a_changed_case_runs_in_both_forms(change, now, names):
    case = CHAT | {"expect": {"text": "fox"}}
    slot = head_of(change(plan(cases=[case]), plan(cases=[case | now])))
    assert [one.name for one in slot.cases] == names


@pytest.mark.parametrize(("lines", "counts"), [(2, [2]), (1, [1, 2])])
def test_lines_that_the_head_cuts_from_a_recording_are_sent(repo, lines, counts):
    cases = [{"name": "day", "recorded": "day.jsonl", "concurrency": 2}]
    repo.commit("Base", {"servegate.yaml": plan(cases=cases), "day.jsonl": '{"prompt": "a"}\n' * 2})
    repo.write({"day.jsonl": '{"prompt": "a"}\n' * lines})
    for options in (Options(), Options(recorded=(repo.root / "day.jsonl",))):
        with against_commit(None, options, "HEAD", []) as both:
            assert [case.requests for case in both.servers[0][2].slot.cases] == counts


@pytest.mark.parametrize(
    ("before", "after", "compared"),
    [("1", "2", ["12"]), ("12", "2", ["22", "11"]), ("12", "13", ["11", "23"]), ("2", "1", ["21"])],
)
def test_a_dropped_release_runs_and_a_replaced_one_is_the_base(change, before, after, compared):
    both = change(plan({"releases": list(before)}), plan({"releases": list(after)}))
    assert [old + new for _, old, new in pairs(both)] == compared


def test_a_dropped_variant_is_started_with_the_head_s_flags_and_its_own(change):
    variants = {"a": {}, "b": {"args": ["--b"]}}
    both = change(plan({"variants": variants}), plan({"variants": {"a": {}}, "args": ["--new"]}))
    name, base, head, _ = both.servers[1]
    assert (name, base.slot.spec.args, head.slot.spec.args) == ("s+b", ["--b"], ["--new", "--b"])


@pytest.mark.parametrize("now", [{}, {"t": {"url": "http://127.0.0.1:1"}}])
def test_a_dropped_server_runs_and_has_a_job(change, now):
    base, head = plan(others={"t": SERVER}), plan(others=now)
    assert [name for name, _, _ in pairs(change(base, head))] == ["s", "t"]
    for name in "st":
        assert pairs(change(base, head, servers=(name,))) == [(name, "1", "1")]
    listed = servegate("init", "--print-servers", "--base-ref", "HEAD")
    assert json.loads(listed.stdout) == ["s", "t"]


def test_a_parrot_that_the_head_s_checks_leave_idle_runs(change):
    parrot = {"p": SERVER | {"parrot": True}}
    both = change(plan(others=parrot), plan(others=parrot, checks="basic"))
    assert [name for name, _, _ in pairs(both)] == ["s", "p"]


def test_a_dropped_reference_is_still_compared_with(change):
    own = [CHAT | {"servers": ["s"]}]
    both = change(plan({"reference": "r"}, {"r": SERVER}, cases=own), plan())
    slot, reference = both.servers[0][2].slots
    assert (slot.reference, "parity" in {c.name for c in slot.checks}) == (reference.scope, True)


@pytest.mark.parametrize("servers", [(), ("s",)])
def test_a_retired_server_is_not_run_and_is_named(change, servers):
    retired = {"t": {"waive": {"start": "s does its work"}}}
    both = change(plan(others={"t": SERVER}), plan(others=retired), servers=servers)
    assert pairs(both) == [("s", "1", "1")]
    assert both.loosened == ["The server t is retired, and was not run: s does its work"]
    assert change(plan(others=retired), plan(others=retired)).loosened == []


def test_a_variant_is_retired_by_its_whole_name(change):
    base, retired = plan({"variants": {"a": {}, "b": {}}}), {"s+b": {"waive": {"start": "slow"}}}
    assert pairs(change(base, plan({"variants": {"a": {}}}, retired))) == [("s+a", "1", "1")]
    with pytest.raises(UsageError, match="take it out of `variants`"):
        change(base, plan({"variants": {"b": {}}}, retired))


def test_new_excuses_are_heeded_and_listed(change):
    old = {"waive": {"budgets": "old"}, "require": ["usage"]}
    marked = [{"release": "1", "known_failures": {"own": "soon"}}]
    new = {"waive": {"budgets": "old", "usage": "new"}, "releases": marked}
    both = change(plan(old), plan(new, timeout=900))
    slot = head_of(both)
    assert (slot.spec.require, slot.known_failures) == ([], {"own": "soon"})
    assert both.loosened == [
        "A request may now take 900 s, not 300 s",
        "The check usage is now waived on s 1: new",
        "s 1 is now allowed to fail own: soon",
    ]


def test_a_deleted_or_unusable_plan_is_named(change, repo):
    both = change(plan(), None)
    assert [text[:25] for text in both.loosened] == ["The head deletes the plan"]
    [text] = change("servers: [", plan()).loosened
    assert "is unusable" in text


@pytest.mark.parametrize(
    ("servers", "shared"),
    [
        ({"a": SERVER | {"variants": {"b": {}}}, "a+b": SERVER}, "the name 'a+b'"),
        ({"a": SERVER, "a-1": {"command": "sh {port}"}}, "the log a-1.log"),
        ({"a": {"command": "sh {port}"}, "a.build": {"command": "sh {port}"}}, "a.build.log"),
        ({"a": SERVER | {"reference": "s"}, "a_reference": SERVER}, "the log head_a_reference-1"),
    ],
)
def test_two_servers_with_one_name_are_refused(repo, servers, shared):
    repo.commit("Base", {"servegate.yaml": plan(others=servers)})
    result = servegate("diff", "--base-ref", "HEAD")
    assert (result.exit_code, shared in result.output) == (2, True)
    assert (servegate("run", "--check-only").exit_code == 2) == ("head" not in shared)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (".[extra]", "COPY/.[extra]"),
        ("dist/*.whl", "COPY/dist/*.whl"),
        ("plugin @ ./plugin", "plugin @ COPY/./plugin"),
        ("/opt/plugin", "/opt/plugin"),
        ("numpy>=2", "numpy>=2"),
        ("plugin @ https://example.invalid/p.whl", "plugin @ https://example.invalid/p.whl"),
    ],
)
def test_a_relative_package_is_the_copy_s(tmp_path, given, expected):
    move = Move(Tree(tmp_path, tmp_path, None, tmp_path / "checkout", frozenset()))
    spec = Server(engine="vllm", model="made/m.gguf", source=Source(packages=[given]))
    moved = move.with_absolute_paths(spec)
    assert moved.source.packages == [expected.replace("COPY", str(tmp_path))]
    assert moved.model == str(tmp_path / "made/m.gguf")
