"""What `Model` makes of a plan's server."""

import pytest

from servegate._models.model import model_of
from servegate._plan.servers import Parrot, Perception, Server

URL = "http://127.0.0.1:1"
DIFFER = Perception(level="differ")


@pytest.mark.parametrize(
    ("spec", "weights", "built_as", "perception"),
    [
        (Server(model="a/b"), "trained", None, "read"),
        (Server(model="a/b", perception=DIFFER), "trained", None, "differ"),
        (Server(model="a/b", miniature=True), "random", "miniature", "differ"),
        (Server(url=URL, perception=DIFFER), "random", None, "differ"),
        (Server(parrot=True), "exact", "parrot", "read"),
        (Server(parrot=True, url=URL), "exact", None, "read"),
        (Server(parrot=True, command="serve"), "exact", None, "read"),
    ],
)
def test_a_model_is_of_one_kind(spec, weights, built_as, perception):
    model = model_of(spec)
    kinds = {"exact": model.is_exact, "random": model.is_random, "trained": model.is_trained}
    assert [kind for kind, holds in kinds.items() if holds] == [weights]
    assert (model.built_as, model.perception) == (built_as, perception)


def test_a_parrot_has_the_family_that_the_plan_names():
    assert model_of(Server(parrot=Parrot(calls="glm"))).family_name == "glm"
    assert model_of(Server(parrot=True)).family_name is None
