"""What is deleted after `kubectl create` has failed."""

import pytest

from servegate._records.errors import RunnerError
from servegate._records.events import silent
from servegate._run.kube import kubectl
from servegate._run.kube.cluster import ClusterRun
from servegate._system.commands import CommandError, CommandTimeoutError


@pytest.mark.parametrize(("error", "deleted"), [(CommandTimeoutError, True), (CommandError, False)])
def test_only_an_object_that_may_have_been_made_is_deleted(monkeypatch, error, deleted):
    verbs = []

    def output(argv, **_):
        verbs.append(argv[0])
        if argv[0] == "create":
            raise error("it failed")
        return ""

    monkeypatch.setattr(kubectl, "output", output)
    monkeypatch.setattr(kubectl.Kubectl, "argv", lambda self, *words: words)
    with pytest.raises(RunnerError), ClusterRun(kubectl.Kubectl(), "run", 1, silent) as cluster:
        cluster.create({"kind": "Job", "metadata": {"name": "load"}})
    assert ("delete" in verbs) is deleted
