"""Why a pod will never deliver. The Job stays "Running" through most of these."""

from servegate._run.kube.kubectl import Object
from servegate._run.kube.manifests import JOB_CONTAINER, SERVER_CONTAINER
from servegate._system.text import shorten

_HOPELESS = {
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
    "ErrImageNeverPull",
    "CreateContainerConfigError",
    "CreateContainerError",
    "RunContainerError",
}
_NOT_THE_PROGRAM = {"OOMKilled", "StartError", "ContainerCannotRun", "ContainerStatusUnknown"}


def container_status(pod: Object) -> Object:
    """That of our own container. A service mesh may add others, and put them first."""
    statuses = pod["status"].get("containerStatuses", [])
    return next(
        (one for one in statuses if one.get("name") in (JOB_CONTAINER, SERVER_CONTAINER)), {}
    )


def termination(pod: Object) -> Object | None:
    """How the container ended, even if it has been started again since."""
    status = container_status(pod)
    states = (status.get(key, {}).get("terminated") for key in ("lastState", "state"))
    return next(filter(None, states), None)


def has_started(pod: Object) -> bool:
    return "running" in container_status(pod).get("state", {}) or termination(pod) is not None


def unschedulable(pod: Object) -> str | None:
    """The scheduler's reason. It may pass, on a cluster that adds nodes."""
    for condition in pod["status"].get("conditions", []):
        if condition["type"] == "PodScheduled" and condition["status"] == "False":
            return _say(f"pod {pod['metadata']['name']} is unschedulable", condition)
    return None


def trouble(pod: Object, events: list[Object]) -> str | None:
    """A fault of the cluster or the manifests that ends this pod's part in the run."""
    name = f"pod {pod['metadata']['name']}"
    waiting = container_status(pod).get("state", {}).get("waiting", {})
    if waiting.get("reason") in _HOPELESS:
        return _say(f"{name} cannot start", waiting)
    ended = termination(pod) or {}
    if ended.get("reason") == "OOMKilled":
        return f"{name} was OOMKilled: raise `memory` in its `resources`"
    if ended.get("reason") in _NOT_THE_PROGRAM:
        return _say(f"{name} did not run", ended)
    if pod["status"].get("phase") == "Failed" and pod["status"].get("reason"):
        return _say(f"{name} failed", pod["status"])
    for event in _about(pod, events) if not has_started(pod) else ():
        # A busy node's first try may time out; a ConfigMap or Secret that is not found stays so.
        final = "not found" in event.get("message", "") or event.get("count", 1) > 3
        if event.get("reason") == "FailedMount" and final:
            return _say(f"{name} cannot start", event)
    return None


def controller_trouble(owner: Object, events: list[Object]) -> str | None:
    """A Job or Deployment that ran out of time, or may not make its pods."""
    name = f"{owner['kind']} {owner['metadata']['name']}"
    for condition in owner.get("status", {}).get("conditions", []):
        fatal = condition.get("reason") in ("DeadlineExceeded", "FailedCreate")
        if fatal and condition["status"] == "True":
            return _say(f"{name} failed", condition)
    refusals = (event for event in _about(owner, events) if event.get("reason") == "FailedCreate")
    return next((_say(f"{name} cannot make its pods", event) for event in refusals), None)


def _about(subject: Object, events: list[Object]) -> list[Object]:
    uid = subject["metadata"]["uid"]
    return [event for event in events if event["involvedObject"].get("uid") == uid]


def _say(what: str, state: Object) -> str:
    return ": ".join(
        filter(None, (what, state.get("reason"), shorten(state.get("message", ""), 500)))
    )
