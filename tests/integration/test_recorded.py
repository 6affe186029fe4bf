"""Recorded traffic on real llama.cpp servers: SmolLM2, and the parrot."""

import json

from support.cli import findings, servegate
from support.llama import llama_files
from support.plans import write_plan
from support.recordings import WEATHER, batch, chat, write

CALL = {"name": "get_weather", "arguments": {"city": "Zoë"}}


def test_every_api_with_tool_turns_and_expected_replies(llama_parrot, workdir):
    def said(text="", api="chat", **script):
        return llama_parrot.say(text, api=api, **script)

    call = {"name": "get_weather", "arguments": "{}"}
    history = [
        {"role": "user", "content": "Rain?"},
        {"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": call}]},
        {"role": "tool", "tool_call_id": "c", "content": "No."},
    ]
    calling = said(calls=[(CALL["name"], CALL["arguments"])]).messages
    plain = {"temperature": 0, "max_tokens": 40}
    bodies = {
        "/v1/completions": plain | {"prompt": said("Fine.", "completion").prompt},
        "/v1/messages": plain | {"messages": said("Fine.", "messages").messages},
        "/v1/responses": {"input": said("Fine.", "responses").prompt, "temperature": 0},
    }
    long = chat(said("one two " * 40).prompt, stream=True, max_tokens=300)
    lines = [
        batch(
            chat("", messages=history + calling, tools=[WEATHER], max_tokens=200, stream=True),
            expect={"tool_calls": [CALL], "finish_reason": "tool_calls"},
        ),
        *(batch(body, url, expect={"text": "Fine."}) for url, body in bodies.items()),
        batch(long, hang_up_after=3, expect={"text": "one two " * 40}),
        {"input": "This server does not embed."},
        chat("", messages="not a list"),
        *[chat(said("Fine.").prompt)] * 4,
    ]
    flags = ["--url", llama_parrot.url, "--model", llama_parrot.model, "--checks", "capacity"]
    result = servegate("run", *flags, "--recorded", write(workdir / "a.jsonl", *lines))
    assert result.exit_code == 0, result.output
    [done] = findings("servegate-results", "pass", "completion")
    assert done["message"].startswith("8 of 11 requests completed; 2 refused; 1 hung up on")
    assert "all 5 replies" in findings("servegate-results", "pass", "expect")[0]["message"]

    wrong = batch(chat(said("Fine.").prompt), expect={"text": "Not fine."})
    result = servegate("run", *flags, "--recorded", write(workdir / "b.jsonl", wrong))
    assert [found["code"] for found in findings("servegate-results", "fail")] == ["expect.text"]


def test_a_baseline_holds_for_the_same_model_and_not_for_a_bent_one(workdir):
    questions = ("What is the capital of France?", "Count from one to ten.", "Who wrote Hamlet?")
    write(workdir / "a.jsonl", *(chat(question, max_tokens=8) for question in questions))
    case = {"name": "mine", "recorded": "a.jsonl"}
    binary, gguf = llama_files()
    server = {"engine": "llama.cpp", "model": str(gguf), "source": {"binary": str(binary)}}

    def replies(args, *flags):
        plan = write_plan(workdir, {"llm": server | {"args": args}}, [case])
        servegate("run", plan, *flags)
        return findings("servegate-results", check="baseline_replies")

    replies([])
    assert servegate("baseline", "accept", "servegate-results", "-o", "b.json").exit_code == 0
    [same] = replies(["--flash-attn", "off"], "--baseline", "b.json")
    assert same["verdict"] == "pass"
    bent = replies(["--rope-freq-base", "100"], "--baseline", "b.json")
    assert bent[0]["code"] == "baseline_replies.text", json.dumps(bent)
    assert bent[0]["verdict"] == "fail"
