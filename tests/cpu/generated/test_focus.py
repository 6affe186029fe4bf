"""The requests that a change's words and literals lead to."""

import json

import pytest

from servegate._checks.generating.focus import about, around
from servegate._engines.table import ENGINES
from servegate._records.generated import Focus, Scene
from servegate._traffic.client.client import Client
from servegate._traffic.client.target import Target
from servegate._traffic.generated.generator import Generator
from servegate._traffic.generated.normal import DIED, STATUS
from servegate._traffic.generated.sender import Care, EnoughDeathsError, Sender
from servegate._traffic.generated.surface import Surface
from servegate._traffic.generated.variation import Variation
from support.schema_server import CHAT, OPENAPI, SchemaServer

BODY = {"model": "$model", "messages": [{"role": "user", "content": "a"}], "max_tokens": 2}
SCENES = {"chat.text": Scene(path=CHAT, body=json.dumps(BODY))}


def chosen(words, literals=()):
    generator = Generator(Surface.of(OPENAPI, ENGINES["openai"]), SCENES, SCENES)
    focus = Focus(frozenset(words), tuple(literals))
    return about(focus, generator, {}, lambda one: True, {"X-Rank": "parallel_rank"}, 900)


def test_the_named_fields_get_the_literals_alone_and_in_pairs():
    edits = [one.edits for one in chosen({"shout", "stop", "stream", "unrelated"}, [37, "loud"])]
    assert all({"/shout": value} in edits for value in (36, 37, 38, "loud"))
    assert any(one.keys() == {"/shout", "/stop"} for one in edits)
    assert not any("/options" in one or "@/X-Rank" in one for one in edits)


def test_a_field_that_names_a_file_gets_no_literal():
    assert {one.edits.get("/lora_path") for one in chosen({"lora_path"}, ["weights"])} <= {None}


def test_a_request_that_reached_the_change_gets_each_other_field_and_the_keys_that_it_reads():
    generator = Generator(Surface.of({}, ENGINES["vllm"]), SCENES, SCENES)
    first = Variation("chat.text", {"/echo": True})
    focus = Focus(frozenset(), (), ("tokenize", "model_path"))
    edits = [one.edits for one in around([first], focus, generator, {}, lambda one: True, 900)]
    assert all(one["/echo"] for one in edits)
    assert {"/echo": True, "/top_k": 2} in edits
    assert {"/echo": True, "/chat_template_kwargs/tokenize": False} in edits
    assert {"/echo": True, "/messages/0/tokenize": 1} in edits
    assert "model_path" not in str(edits)


def test_a_header_that_the_code_names_is_sent_and_is_not_in_the_body():
    one = Variation("chat.text", {"/shout": True, "@/X-Rank": "1"})
    assert one in chosen({"shout", "_get_data_parallel_rank"})
    assert "the header X-Rank: 1" in one.in_words(SCENES["chat.text"])
    care = Care(answers=lambda: True, revive=str, excuse_timeout=str, progress=str)
    with SchemaServer() as server:
        client = Client(Target(url=server.url, model="p", engine=ENGINES["openai"]))
        Sender(client, SCENES, care, exact=True, at_once=2).send([one])
    assert server.seen == [(CHAT, BODY | {"model": "p", "shout": True})]
    assert server.headers["X-Rank"] == "1"


def test_a_late_reply_is_blamed_on_the_machine_only_if_it_was_sent_alone():
    blamed, late = [], Variation("chat.text", {"/options": "x"})
    care = Care(
        answers=lambda: True, revive=str, excuse_timeout=lambda: blamed.append(1), progress=str
    )
    with SchemaServer("hangs") as server:
        client = Client(Target(url=server.url, model="p", engine=ENGINES["openai"], timeout=0.3))
        Sender(client, SCENES, care, exact=True, at_once=2).send([late])
    assert (len(server.seen), len(blamed)) == (2, 1)


def test_a_search_ends_once_enough_requests_have_killed_the_server():
    care = Care(answers=lambda: False, revive=lambda: "it died", excuse_timeout=str, progress=str)
    killers = [Variation("chat.text", {"/options": "x", "/seed": n}) for n in range(30)]
    with SchemaServer("crash") as server:
        client = Client(Target(url=server.url, model="p", engine=ENGINES["openai"]))
        sender = Sender(client, SCENES, care, exact=True, at_once=2)
        sender.deaths_left = 2
        with pytest.raises(EnoughDeathsError):
            sender.send(killers)
    assert [flat[STATUS] for flat in sender.replies.values()] == [DIED, DIED]
