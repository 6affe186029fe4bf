"""What a head keeps of the requests whose replies differ from the base's."""

from servegate._checks.generating.confirm import confirm_on_head
from servegate._records.generated import Scene
from servegate._traffic.generated.variation import STREAM, Variation

UNARY = Variation("chat.text", {"/n": 2})
OLD = {one: {"@status": 200, "text": "a", "role": "user"} for one in (UNARY, UNARY.plus(STREAM))}


class Head:
    """The unary reply has another text, and the stream another role."""

    def __init__(self):
        self.scenes = {"chat.text": Scene(path="/v1/chat/completions", body="{}")}
        self.replies = {
            one: flat | {"role" if one.streams else "text": "b"} for one, flat in OLD.items()
        }
        self.repeated = set()

    def repeat(self, variations, alone):
        self.repeated.update(variations)


def test_each_confirmed_request_is_saved_though_two_seem_to_have_one_cause():
    assert set(confirm_on_head(Head(), OLD, shrink=False)) == set(OLD)
