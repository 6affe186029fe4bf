from servegate._checks.table import check_names
from support.failing_checks import TESTS


def test_each_check_has_a_test_in_which_it_fails(pytestconfig):
    assert sorted(TESTS) == sorted(check_names())
    # Only these tiers run in CI.
    tiers = ("tests/cpu/", "tests/slow/", "tests/integration/")
    files = {test.partition("::")[0] for test in TESTS.values()}
    assert [
        f for f in files if not (f.startswith(tiers) and (pytestconfig.rootpath / f).exists())
    ] == []
