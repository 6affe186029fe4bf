import pytest
from packaging.specifiers import SpecifierSet

from servegate._checks.table import check_names
from servegate._engines.defects import defects_in_release, defects_of, defects_of_families
from servegate._engines.table import ENGINES
from servegate.extend import Defect, Engine
from support.inspecting import inspect
from support.mock_parrot import MockParrot

ENGINE = Engine(name="acme", defects=(Defect(code="a.b", releases=">=2,<3", summary="it is off"),))


@pytest.mark.parametrize(
    ("version", "code", "known"),
    [
        ("2.5.0+cpu", "a.b", True),
        ("b2-1a2b3c", "a.b", True),
        (None, "a.b", True),
        ("3.0", "a.b", False),
        ("1.9", "a.b", False),
        ("2.5", "a.b.c", False),
        ("2.5", "a", False),
    ],
)
def test_an_entry_is_one_code_on_some_releases(version, code, known):
    assert (code in [d.code for d in defects_in_release(ENGINE, version, parrot=True)]) is known


@pytest.mark.parametrize("engine", ["vllm", "transformers", "llama.cpp"])
def test_every_entry_names_a_check_and_a_way_to_fail_it(engine):
    defects = [*defects_of(ENGINES[engine]), *defects_of_families(ENGINES[engine])]
    assert len({(one.code, one.received, one.setting) for one in defects}) == len(defects) > 0
    for defect in defects:
        check, _, way = defect.code.partition(".")
        assert (check in check_names(), bool(way), bool(SpecifierSet(defect.releases))) == (
            True,
        ) * 3


@pytest.mark.parametrize(("parrot", "verdict"), [(True, "known"), (False, "fail")])
def test_an_entry_for_other_models_does_not_excuse_the_parrot(monkeypatch, parrot, verdict):
    entry = Defect(code="parrot.not_repeated", releases="", summary="it is off", parrot=parrot)
    monkeypatch.setattr("servegate._engines.defects.defects_of", lambda engine: [entry])
    with MockParrot(slips_at=0) as server:
        assert inspect(server.url, only=["parrot"], parrot=True).verdict("parrot") == verdict
