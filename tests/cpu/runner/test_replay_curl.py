import json
import shlex

from msgspec.structs import replace

from servegate._engines.table import ENGINES
from servegate._records.exchange import Exchange
from servegate._run.runner.changed_lines import as_sent
from servegate._run.runner.replay import after_its_first
from servegate._system.store import read_exchanges
from servegate._traffic.client.client import Client
from servegate._traffic.client.target import Target
from support.api_server import ApiServer
from support.cli import servegate
from support.schema_server import CHAT, SchemaServer


def test_curl_has_the_headers_that_the_requests_api_needs(workdir):
    with ApiServer() as server:
        servegate("run", "--url", server.url, "--checks", "apis_agree", "--out", "out")
    saved = {exchange.api: exchange.id for exchange in read_exchanges(workdir / "out")}

    def words(api):
        options = ["--curl", "--url", server.url, "--api-key-env", "KEY"]
        return set(shlex.split(servegate("replay", "out", saved[api], *options).output))

    own = {"anthropic-version: 2023-06-01", "x-api-key: $KEY"}
    assert own <= words("messages")
    assert not own & words("chat")


def test_a_request_keeps_its_headers_and_gets_the_id_of_the_new_reply_that_it_follows():
    first = Exchange(
        phase="probe", ok=True, path=CHAT, headers={"x-rank": "7"}, raw_reply='{"id": "old"}'
    )
    asked = b'{"messages": [{"role": "user", "content": "a"}]}'
    with SchemaServer() as server:
        client = Client(Target(url=server.url, model="p", engine=ENGINES["openai"]))
        body = after_its_first(client, first, asked, b'{"previous": "old", "input": "older"}')
        assert server.headers["x-rank"] == "7"
        client.send(as_sent(replace(first, headers={"x-rank": "8"}), asked))
        assert server.headers["x-rank"] == "8"
    assert json.loads(body)["previous"].startswith("chatcmpl-")
    assert json.loads(body)["input"] == "older"
