"""One run's objects on one cluster: created, watched and deleted again."""

import contextlib
import json
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from servegate._records.errors import RunnerError, ServerError
from servegate._records.events import Emit, Note, Progress, Step
from servegate._records.finding import Scope
from servegate._run.kube import troubles
from servegate._run.kube.follow import Follower
from servegate._run.kube.kubectl import Kubectl, Object
from servegate._run.kube.manifests import RUN_LABEL, SERVER_LABEL
from servegate._system.commands import CommandTimeoutError
from servegate._system.processes.faults import explain
from servegate._system.text import printable

_POLL_S = 0.5
_INDEX = "batch.kubernetes.io/job-completion-index"
# The API server is asked this many times in a row before its silence ends the run.
_PATIENCE = 5


@dataclass(frozen=True)
class Delivery:
    """One pod's results folder, and its clock less ours in seconds."""

    index: int
    folder: Path
    clock_offset: float | None


class ClusterRun:
    """Leaving it deletes what `create` made, and nothing else."""

    def __init__(self, kubectl: Kubectl, name: str, schedule_timeout: float, emit: Emit) -> None:
        self._kubectl, self._name, self._emit = kubectl, name, emit
        self._schedule_timeout = schedule_timeout
        self._created: list[str] = []
        self._waiting_since: dict[str, float] = {}
        self._stack = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self._scratch = Path(self._stack.enter_context(tempfile.TemporaryDirectory()))
        self._stack.callback(self._delete)
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def create(self, document: Object) -> None:
        name = f"{document['kind'].lower()}/{document['metadata']['name']}"
        self._emit(Step(Scope(), f"creating {name}", "starting"))
        # Listed first, in case we are interrupted while the API server makes it.
        self._created.append(name)
        try:
            made = self._kubectl.create(document)
        except RunnerError as error:
            if not isinstance(error, CommandTimeoutError):
                self._created.pop()
            raise
        if document["kind"] == "Job":
            self._hand_over(made)

    def _hand_over(self, job: Object) -> None:
        """With the Job as their owner, the other objects go when it does, even if we are killed."""
        owner = {"apiVersion": "batch/v1", "kind": "Job"}
        owner |= {key: job["metadata"][key] for key in ("name", "uid")}
        patch = json.dumps({"metadata": {"ownerReferences": [owner]}})
        for name in self._created[:-1]:
            # Without the right to patch, deleting at the end still works.
            with contextlib.suppress(RunnerError):
                self._kubectl.call("patch", name, "--type=merge", f"--patch={patch}")

    def _delete(self) -> None:
        if self._created:
            self._emit(Step(Scope(), "deleting what was created", "stopping"))
            try:
                self._kubectl.call("delete", "--ignore-not-found", "--wait=false", *self._created)
            except RunnerError as error:
                self._emit(Note(f"could not delete {' '.join(self._created)}: {error}"))

    def wait_for_servers(self, count: int, timeout: float) -> None:
        self._emit(Step(Scope(), "waiting for the servers", "starting"))
        deadline = time.monotonic() + timeout
        for pods in self._watch():
            if sum(bool(troubles.container_status(pod).get("ready")) for pod in pods) >= count:
                return
            if time.monotonic() > deadline:
                waiting = [pod for pod in pods if not troubles.container_status(pod).get("ready")]
                if waiting and troubles.has_started(waiting[0]):
                    log = "\n".join(self._log(waiting[0])[-40:])
                    raise ServerError(f"the server was not ready in {timeout:g} s", log)
                raise RunnerError(f"the server's pod had not started after {timeout:g} s")

    def server_logs(self) -> dict[str, str]:
        """Deployment name -> its log, where one can be had."""
        try:
            pods = self._kubectl.items("pods", f"-l{RUN_LABEL}={self._name},{SERVER_LABEL}")
        except RunnerError:
            return {}
        return {pod["metadata"]["labels"][SERVER_LABEL]: "\n".join(self._log(pod)) for pod in pods}

    def deliveries(self, count: int) -> Iterator[Delivery]:
        """Each pod's results as they come. A pod that cannot deliver raises RunnerError."""
        followers: dict[int, Follower] = {}
        done: set[int] = set()
        retried: set[int] = set()
        for everything in self._watch():
            pods = {
                int(pod["metadata"].get("annotations", {}).get(_INDEX, 0)): pod
                for pod in everything
                if SERVER_LABEL not in pod["metadata"]["labels"]
            }
            for index in followers.keys() - pods.keys() - done:
                raise RunnerError(f"pod {followers[index].pod} was deleted before it delivered")
            for index, pod in pods.items():
                if index in done or not troubles.has_started(pod):
                    continue
                if index not in followers:
                    followers[index] = self._follower(pod, f"pod {index + 1}" if count > 1 else "")
                    followers[index].follow()
                follower, ended = followers[index], troubles.termination(pod)
                if follower.following:
                    continue
                if follower.receiver.missing("results") and index not in retried:
                    # Once the pod has ended, one more reading of its log is all there is.
                    retried |= {index} if ended else set()
                    follower.follow()
                    continue
                done.add(index)
                yield self._unpack(index, follower, ended or {})
            if len(done) == count:
                return

    def _follower(self, pod: Object, label: str) -> Follower:
        spool = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        show = partial(self._show, Scope(label or None))
        follower = Follower(self._kubectl, pod["metadata"]["name"], spool, show)
        self._stack.callback(follower.stop)
        return follower

    def _show(self, scope: Scope, line: str) -> None:
        self._emit(Progress(detail=line.strip()) if line.startswith(" ") else Step(scope, line))

    def _unpack(self, index: int, follower: Follower, ended: Object) -> Delivery:
        receiver, folder = follower.receiver, self._scratch / str(index)
        if not receiver.began:
            raise RunnerError(
                f"pod {follower.pod} ended with status {ended.get('exitCode')} and no result",
                printable("\n".join(follower.tail)),
            )
        receiver.unpack("results", folder)
        try:
            receiver.unpack("bodies", folder)
        except RunnerError as error:
            self._emit(Note(f"requests of pod {follower.pod} cannot be replayed: {error}"))
        return Delivery(index, folder, receiver.offset)

    def _watch(self) -> Iterator[list[Object]]:
        """The run's pods, again and again, until one of them is in trouble."""
        failures = 0
        while True:
            try:
                found = self._kubectl.items("pods,jobs,deployments", f"-l{RUN_LABEL}={self._name}")
                pods = [item for item in found if item["kind"] == "Pod"]
                settled = len(pods) >= len(found) - len(pods) and all(
                    map(troubles.has_started, pods)
                )
                events = (
                    []
                    if settled
                    else self._kubectl.items("events", "--field-selector=type=Warning")
                )
            except RunnerError:
                if (failures := failures + 1) >= _PATIENCE:
                    raise
            else:
                failures = 0
                self._raise_trouble(found, events)
                yield pods
            time.sleep(_POLL_S)

    def _raise_trouble(self, found: list[Object], events: list[Object]) -> None:
        now = time.monotonic()
        for item in found:
            if item["kind"] != "Pod":
                reason = troubles.controller_trouble(item, events)
            elif reason := troubles.unschedulable(item):
                since = self._waiting_since.setdefault(item["metadata"]["uid"], now)
                reason = reason if now - since >= self._schedule_timeout else None
            else:
                reason = troubles.trouble(item, events)
            if reason:
                raise RunnerError(reason)
            is_server = item["kind"] == "Pod" and SERVER_LABEL in item["metadata"]["labels"]
            if is_server and (ended := troubles.termination(item)):
                raise explain(self._log(item), ended.get("exitCode"), None)

    def _log(self, pod: Object) -> list[str]:
        status = troubles.container_status(pod)
        restarted = ["--previous"] if status.get("restartCount") else []
        ours = [f"--container={status['name']}"] if status else []
        try:
            log = self._kubectl.call("logs", pod["metadata"]["name"], *restarted, *ours)
        except RunnerError as error:
            log = str(error)
        return printable(log).splitlines()
