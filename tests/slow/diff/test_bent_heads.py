"""Whatever a head refuses, drops, garbles or dies on, `diff` is not green. An unbent one is."""

import pytest

from support.api_server import ApiServer
from support.bends import CHAT, COMPLETIONS, diff_of, drawn

FEATURES = ["stop", "n", "ignore_eos", "echo", "max_completion_tokens", "system", "tool"]
# Nobody knows what a trained model should answer to these. On the parrot every answer is read.
UNREAD = ["n", "system", "tool"]
# Faults that both sides have, in the checks of those features.
DEFECTS = [(), ("keep_stop", "count_one", "no_echo", "no_newer_budget", "no_done")]


def diff(folder, bugs, head):
    with ApiServer(bugs) as server:
        return diff_of(folder, server.url, head, None, "--checks", "api", engine="openai")


@pytest.mark.parametrize("bugs", DEFECTS, ids=["sound", "defects"])
@pytest.mark.parametrize("seed", range(24))
def test_a_bent_head_is_never_green(tmp_path, seed, bugs):
    bend = drawn(seed, FEATURES, [CHAT, COMPLETIONS], unread=UNREAD)
    result, was_worse = diff(tmp_path, bugs, bend)
    assert result.exit_code == int(was_worse), f"{bend}\n{result.output}"


@pytest.mark.parametrize("bugs", DEFECTS, ids=["sound", "defects"])
@pytest.mark.parametrize("salt", range(3))
def test_an_unbent_head_is_always_green(tmp_path, salt, bugs):
    with ApiServer(bugs) as server:
        result, _ = diff_of(tmp_path, server.url, None, None, "--checks", "api", "--salt", salt)
    assert result.exit_code == 0, result.output
