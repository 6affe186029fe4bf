"""Our own readings of /metrics must not keep a real llama.cpp from seeing a hang-up."""

from servegate._checks.scrape import LAG_S, scrape, scrape_until
from servegate._engines.table import ENGINES
from servegate._records.request import Message, Request
from servegate._traffic.client.client import Client
from servegate._traffic.client.target import Target

# Far more than this model writes while it is waited for.
BUDGET = 1900


def test_a_unary_request_ends_while_its_gauge_is_watched(llama):
    client = Client(Target(url=llama.url, model=llama.model, engine=ENGINES["llama.cpp"]))
    before = scrape(client)
    turns = (Message("user", ("Go on.",)),)
    request = Request(messages=turns, stream=False, max_tokens=BUDGET, ignore_eos=True)
    assert client.give_up(request, 0.3).hung_up
    after = scrape_until(client, lambda now: not now.figures["running"], LAG_S)
    assert after.figures["running"] == 0
    assert after.growth(before)["output_tokens"] < BUDGET
