"""Each way in which a pair can fail, on mocks that hand a prompt's number on as its KV cache."""

import json
import re
import threading
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from servegate._checks.handoff import Handoff, PairEvidence, Transfer
from servegate._plan.cases import Case
from servegate._plan.servers import Pair, Role, Server
from servegate._records.exchange import Exchange, TokenChoice
from servegate._records.finding import Scope
from servegate._run.pair import handoff as probe
from servegate._run.pair.judge import judge_pair
from servegate._run.pair.send import run_prefill_decode
from servegate._run.pair.servers import serve_pair
from support.cli import servegate
from support.handoff_proxy import crossing, drop, handoff_proxy
from support.mock_parrot import MockParrot
from support.mock_server import MockServer

SCOPE = Scope("pd", None, "prefill_decode")
ADDRESS = {"remote_engine_id": "p", "remote_host": "127.0.0.1", "remote_port": 1}


def number_in(seen):
    return (re.findall(r"\d{4}$", seen.text) or ["hello"])[0]


@pytest.fixture
def pair(monkeypatch, tmp_path):
    monkeypatch.setattr(probe, "SETTLE_SECONDS", 0)
    state = SimpleNamespace(offer=ADDRESS | {"remote_block_ids": [[1, 2]]}, records=[])
    state.counters = {"bytes": 700, "count": 7, "failed": 3, "tokens": 900}
    lock = threading.Lock()

    def prefill(seen, wire):
        if "kv_transfer_params" not in seen.json:
            return False
        choice = {"index": 0, "message": {"content": "x"}, "finish_reason": "length"}
        offer = state.offer and state.offer | {"cache": number_in(seen)}
        return wire.reply(200, {"choices": [choice], "kv_transfer_params": offer})

    def decode(seen):
        offer = seen.json.get("kv_transfer_params")
        if not offer:
            return f"{number_in(seen)} it is"
        with lock:
            for name, amount in (("bytes", 100), ("count", 1), ("tokens", len(seen.text.split()))):
                if name in state.counters:
                    state.counters[name] += amount
        return f"{offer['cache']} it is"

    def metrics(_):
        names = {
            "bytes": "vllm:nixl_bytes_transferred_sum",
            "count": "vllm:nixl_bytes_transferred_count",
            "failed": "vllm:nixl_num_failed_transfers_total",
            "tokens": 'vllm:prompt_tokens_by_source_total{source="external_kv_transfer"}',
        }
        return 200, "".join(f"{names[key]} {value}\n" for key, value in state.counters.items())

    with ExitStack() as stack:
        state.prefill = stack.enter_context(MockServer(script=prefill))
        state.decode = stack.enter_context(MockServer(answer=decode, routes={"/metrics": metrics}))

        def run(tamper=None, *, running=lambda: None, watch=None, case=None, **keys):
            url = state.decode.url
            if tamper:
                url = stack.enter_context(handoff_proxy(url, tamper)).url
            roles = {"prefill": Role(url=state.prefill.url), "decode": Role(url=url)}
            spec = Server(pair=Pair(**roles | keys))
            fields = {"requests": 4, "input_tokens": 20} | (case or {})
            with serve_pair(Scope("pd"), spec, logs=tmp_path, timeout=30) as live:
                running()
                state.result, findings = run_prefill_decode(
                    SCOPE,
                    live,
                    Case(name="prefill_decode", prefill_decode=True, **fields),
                    lambda exchange, body: state.records.append(exchange),
                    salt=1,
                    watch=watch,
                )
            state.verdicts = {found.check: found.verdict for found in findings}
            return {found.check: found.message for found in findings if found.verdict == "fail"}

        state.run = run
        yield state


def counts(pair):
    return pair.result.succeeded, pair.result.failed, pair.result.unsent


def test_a_sound_pair_passes_and_gets_the_offer_unchanged(pair):
    assert pair.run(case={"requests": 5, "concurrency": 2}) == {}
    assert pair.verdicts == {
        "completion": "pass",
        "kv_blocks": "pass",
        "kv_transfer": "pass",
        "kv_log": "n/a",
        "kv_answer": "pass",
    }
    assert counts(pair) == (5, 0, 0)
    assert sum(exchange.phase == "timed" for exchange in pair.records) == 5
    for seen in pair.prefill.requests[1:]:
        assert (seen.json["max_tokens"], seen.json.get("stream", False)) == (1, False)
    handed, alone = pair.decode.requests[1:6], pair.decode.requests[6:]
    for seen in handed:
        assert seen.json["kv_transfer_params"] == pair.offer | {"cache": number_in(seen)}
    assert sorted(seen.text for seen in handed) == sorted(seen.text for seen in alone)
    assert len({seen.json["cache_salt"] for seen in handed + alone}) == 10


def test_dropped_parameters_fail_though_the_answers_are_right(pair):
    failures = pair.run(drop)
    assert list(failures) == ["kv_transfer"]
    assert "recomputed prompts itself (no bytes moved)" in failures["kv_transfer"]


@pytest.mark.parametrize(("absent", "said"), [("count", "tokens were"), ("tokens", "3 transfers")])
def test_one_dropped_request_is_enough_to_fail(pair, absent, said):
    del pair.counters[absent]
    first = iter([True])
    assert said in pair.run(lambda body: next(first, False) and drop(body))["kv_transfer"]


def test_crossed_parameters_fail_though_the_counters_are_healthy(pair):
    failures = pair.run(crossing(4))
    assert list(failures) == ["kv_answer"]
    assert re.match(r"4 of 4 answers differ .* were crossed", failures["kv_answer"])


def test_a_damaged_cache_is_not_called_crossed(pair):
    failures = pair.run(lambda body: body["kv_transfer_params"].update(cache="zzz"))
    assert "is not the one that this prompt gives" in failures["kv_answer"]


def test_a_failed_transfer_fails_even_if_the_decoder_recovers(pair):
    failures = pair.run(lambda body: pair.counters.update(failed=5))
    assert failures == {"kv_transfer": "the decode server counted 2 failed KV transfers"}


def test_a_dead_prefill_is_named_and_nothing_is_decoded(pair):
    failures = pair.run(running=pair.prefill.stop)
    assert failures["completion"].startswith("4 of 4 requests failed at the prefill server")
    assert counts(pair) == (0, 0, 4)
    assert "pass" not in pair.verdicts.values()


@pytest.mark.parametrize(
    ("handed", "where", "expected"),
    [(True, "at the decode server", (0, 4, 0)), (False, "when sent alone", (4, 0, 0))],
)
def test_a_failing_decoder_is_named(pair, handed, where, expected):
    def fault(seen):
        return "error_frame" if ("kv_transfer_params" in seen.json) is handed else None

    failures = pair.run(running=lambda: setattr(pair.decode, "fault", fault))
    assert f"4 of 4 requests failed {where}" in failures["completion"]
    assert counts(pair) == expected
    assert "kv_answer" not in pair.verdicts


@pytest.mark.parametrize(
    "offer",
    [None, {"do_remote_prefill": True}, {"remote_block_ids": [1]}]
    + [ADDRESS | {"remote_block_ids": ids} for ids in ([], [[]], "12")],
)
def test_an_unusable_offer_fails_and_never_reaches_the_decoder(pair, offer):
    pair.offer = offer
    assert "offered 0 usable remote blocks" in pair.run()["kv_blocks"]
    assert not any("kv_transfer_params" in seen.json for seen in pair.decode.requests)
    assert counts(pair) == (0, 0, 4)


@pytest.mark.parametrize("ids", [[1, 2], [[1, 2], [3]]])
def test_too_few_blocks_fail(pair, ids):
    pair.offer["remote_block_ids"] = ids
    assert pair.run(min_remote_blocks=2) == {}
    assert "offered 2 usable remote blocks" in pair.run(min_remote_blocks=3)["kv_blocks"]


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ((404, ""), "/metrics gave HTTP 404"),
        ((200, "<html>"), "cannot parse /metrics"),
        ((200, "vllm:nixl_bytes_transferred_sum 5\n"), "no vllm:nixl_num_failed_transfers_total"),
    ],
)
def test_missing_counters_are_no_pass(pair, reply, said):
    pair.decode.routes["/metrics"] = reply
    assert said in pair.run()["kv_transfer"]


def test_counters_that_lag_are_waited_for(pair, monkeypatch):
    monkeypatch.setattr(probe, "SETTLE_SECONDS", 30)
    current = pair.decode.routes["/metrics"]
    stale = [current(None)] * 2
    lagging = {"/metrics": lambda seen: stale.pop() if stale else current(seen)}
    assert pair.run(running=lambda: pair.decode.routes.update(lagging)) == {}
    assert not stale


def test_equal_answers_cannot_show_crossing(pair):
    assert pair.run(case={"prompts": ["One prompt", "Another prompt"]}) == {}
    assert pair.verdicts["kv_answer"] == "n/a"


def test_nothing_is_sent_to_a_pair_that_is_known_to_be_dead(pair):
    failures = pair.run(watch=lambda: "prefill: it died")
    assert failures["completion"] == "4 of 4 requests were not decoded: prefill: it died"


@pytest.mark.parametrize(("named", "verdict"), [(True, "pass"), (False, "n/a")])
def test_behind_a_router_only_a_named_decoder_proves_the_transfer(pair, named, verdict):
    def route(seen):
        seen.json["kv_transfer_params"] = {"cache": number_in(seen)}
        return pair.decode.answer(seen)

    with MockServer(answer=route) as router:
        decode = Role(url=pair.decode.url if named else None)
        assert pair.run(router=router.url, prefill=Role(), decode=decode) == {}
    assert [pair.verdicts[f"kv_{check}"] for check in ("blocks", "transfer", "answer")] == [
        "n/a",
        verdict,
        "pass",
    ]
    assert not any(b"kv_transfer_params" in seen.body for seen in router.requests)


def test_the_command_line_names_a_running_pair(pair, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    urls = ("--prefill-url", pair.prefill.url, "--decode-url", pair.decode.url)
    ran = servegate("run", *urls, "--case", "prefill_decode", "--no-probes", "--out", "out")
    assert ran.exit_code == 0, ran.output
    (case,) = json.loads((tmp_path / "out/run.json").read_text())["cases"]
    assert (case["planned"], case["succeeded"]) == (4, 4)


def judged(check, handoffs, **fields):
    evidence = PairEvidence(handoffs=handoffs, transfer=Transfer(bytes=1, failed=0), **fields)
    (finding,) = [found for found in judge_pair(SCOPE, evidence) if found.check == check]
    return finding


def answer(word, top):
    logprobs = [TokenChoice("The", -0.1), TokenChoice(word, top[word], top)] if top else None
    return Exchange(phase="timed", ok=True, text=f"The{word}", logprobs=logprobs)


@pytest.mark.parametrize(
    ("paired", "alone", "verdict"),
    [
        ({" cat": -0.9, " dog": -1.0}, {" cat": -1.0, " dog": -0.9}, "pass"),
        ({" cat": -0.9, " dog": -1.0}, {" cat": -3.0, " dog": -0.1}, "fail"),
        ({" cat": -0.1, " dog": -3.0}, {" cat": -1.0, " dog": -0.9}, "fail"),
        ({" cat": -0.9}, {" dog": -0.9}, "fail"),
        (None, None, "fail"),
    ],
)
def test_answers_may_part_only_where_both_sides_see_a_near_tie(paired, alone, verdict):
    parted = Handoff(decode=answer(" cat", paired), alone=answer(" dog", alone))
    other = Handoff(decode=answer(" cat", None), alone=answer(" cat", None))
    assert judged("kv_answer", [parted, other]).verdict == verdict


@pytest.mark.parametrize(
    ("precision", "shift", "code"),
    [
        ("float32", 0.0001, None),
        ("float32", 0.01, "kv_answer.damaged"),
        (None, 0.3, None),
        (None, 1.5, "kv_answer.damaged"),
    ],
)
def test_logprobs_are_held_to_the_tolerance_of_the_precision(precision, shift, code):
    def handed(rival, shift):
        tops = ({" cat": -0.1, " dog": rival - by} for by in (shift, 0))
        return Handoff(decode=answer(" cat", next(tops)), alone=answer(" cat", next(tops)))

    # The texts are all alike, and the logprobs tell the prompts apart.
    found = judged("kv_answer", [handed(-3, shift), handed(-9, 0)], precision=precision)
    assert (found.verdict, found.code) == ("fail" if code else "pass", code)


@pytest.mark.parametrize(
    ("line", "verdict"),
    [
        ("INFO KV Transfer metrics: Num successful transfers=4", "pass"),
        ("ERROR NIXL transfer failure: handshake_failed | Context: {}", "fail"),
        ("WARNING Recovered from KV load failure: 1 request(s) rescheduled", "fail"),
        ("WARNING Releasing expired KV blocks for request a", "fail"),
    ],
)
def test_a_transfer_error_in_a_log_fails(line, verdict):
    finding = judged("kv_log", [], logs={"prefill": "started", "decode": f"started\n{line}"})
    assert finding.verdict == verdict
    assert verdict == "pass" or finding.message.endswith(f"logged a transfer error: {line}")


def test_a_prefill_that_fails_its_first_request_makes_the_pair_unready(pair, tmp_path):
    pair.prefill.fault = "http_500"
    spec = Server(pair=Pair(prefill=Role(url=pair.prefill.url), decode=Role(url=pair.decode.url)))
    with serve_pair(Scope("pd"), spec, logs=tmp_path, timeout=30) as live:
        assert live.unready.error.startswith("the prefill server: ")


@pytest.mark.parametrize(("version", "verdict"), [("0.10.2", "n/a"), ("0.32.0", "fail")])
def test_only_an_old_release_is_excused_from_counting_transfers(pair, version, verdict):
    pair.counters.clear()
    pair.decode.owned_by = "vllm"
    pair.decode.routes["/version"] = (200, {"version": version})
    pair.run()
    assert pair.verdicts["kv_transfer"] == verdict


@pytest.mark.parametrize(("slips_at", "code"), [(400, None), (8, "kv_answer.script")])
def test_on_the_parrot_damage_that_both_sides_share_fails(tmp_path, slips_at, code):
    with MockParrot(slips_at=slips_at) as parrot:
        spec = Server(parrot=True, pair=Pair(router=parrot.url))
        case = Case(name="pd", prefill_decode=True, requests=2, input_tokens=20, stream=False)
        with serve_pair(Scope("pd"), spec, logs=tmp_path, timeout=30) as live:
            _, found = run_prefill_decode(SCOPE, live, case, lambda exchange, body: None, salt=1)
    (answer,) = (one for one in found if one.check == "kv_answer")
    assert (answer.verdict, answer.code) == ("fail" if code else "pass", code)
