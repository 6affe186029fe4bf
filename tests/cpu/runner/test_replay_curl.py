import shlex

from servegate._system.store import read_exchanges
from support.api_server import ApiServer
from support.cli import servegate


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
