"""A plan as Kubernetes objects, and its run on a cluster."""

import dataclasses
import random
import re
import time
from dataclasses import dataclass
from typing import TypeVar

from msgspec.structs import replace

from servegate._checks.rules.log import log
from servegate._plan.accepted import dump_entries
from servegate._plan.cases import Case, Suite
from servegate._plan.kube import Kube
from servegate._plan.servers import LogRules, Release, Server
from servegate._records.accepted import ACCEPTED_FILE
from servegate._records.errors import UsageError, suggest
from servegate._records.events import Emit, Step
from servegate._records.finding import Scope
from servegate._records.run import Run
from servegate._run.kube.bundle import bundle, without_secrets
from servegate._run.kube.cluster import ClusterRun, Delivery
from servegate._run.kube.kubectl import Kubectl, Object
from servegate._run.kube.manifests import Manifests
from servegate._run.kube.pods import lost_pods, merge_pods, pod_prefix
from servegate._run.resolve.baseline import read_baseline
from servegate._run.resolve.matrix import Slot, matrix
from servegate._run.resolve.options import Options
from servegate._run.resolve.overrides import found_at
from servegate._run.resolve.plans import Resolved
from servegate._run.runner.lifecycle import OpenRun, run_and_record
from servegate._run.runner.owed import PROBES_OFF
from servegate._system.files import write_atomic
from servegate._system.secrets import shown
from servegate._system.store import load_run

Work = TypeVar("Work", Case, Suite)
_NEEDS_RUN = "this rule would be lost, since only `servegate kube run` can judge"


@dataclass(frozen=True)
class Rendered:
    """A run's objects. The Job is made apart, at the last moment, as it holds the start time."""

    resolved: Resolved
    manifests: Manifests
    slots: list[Slot]
    pods: int
    # The ConfigMap, then each deployed server's Deployment and Service.
    objects: list[Object]
    arguments: list[str]

    @property
    def deployed(self) -> list[Slot]:
        return [slot for slot in self.slots if slot.scope.server in self.manifests.kube.deploy]

    def job(self) -> Object:
        arguments = self.arguments
        if self.pods > 1:
            # One salt for all, or each pod would have shared prefixes of its own.
            start_at = time.time() + self.manifests.kube.start_delay
            arguments = [*arguments, f"--pods={self.pods}", f"--start-at={start_at:.3f}"]
            arguments.append(f"--salt={random.randrange(1 << 31)}")
        in_pod = any(slot.spec.managed and slot not in self.deployed for slot in self.slots)
        return self.manifests.job(arguments, self.pods, starts_servers=in_pod)


def render(
    resolved: Resolved, options: Options, kube: Kube, name: str, pods: int, *, collected: bool
) -> Rendered:
    """Raises UsageError for what a cluster could not run, before anything is created.

    Unless the results will be `collected`, the pod's own verdict is the only one.
    """
    plan = resolved.plan
    for server in kube.deploy:
        if server not in plan.servers:
            advice = suggest(server, plan.servers)
            raise UsageError(f"kube.deploy: unknown server '{server}'; {advice}")
    # An option such as --url replaces a server that the plan would deploy.
    deploy = {key: value for key, value in kube.deploy.items() if plan.servers[key].managed}
    if not options.names_a_server and (running := kube.deploy.keys() - deploy):
        raise UsageError(f"kube.deploy.{running.pop()}: that server has a URL, so it runs already")
    if pods > 1 and plan.probes:
        note = "the follow-up probes are left out, as each pod would see the others' traffic"
        plan = replace(plan, probes=False)
        resolved = dataclasses.replace(resolved, plan=plan, notes=[*resolved.notes, note])
    manifests, slots = Manifests(name, replace(kube, deploy=deploy)), matrix(plan, options)
    servers, objects, arguments = {}, [], []
    for key, spec in plan.servers.items():
        own = [slot for slot in slots if str(slot.scope.server).split("+")[0] == key]
        if not own:
            continue
        servers[key] = spec = without_secrets(key, spec, kube)
        if key in deploy:
            if len(spec.releases) > 1:
                raise UsageError(f"kube.deploy.{key}: choose one of its releases with --release")
            objects += manifests.server(key, spec, own[0].scope.release)
            url = manifests.server_url(key)
            if spec.log != LogRules() and not collected:
                raise UsageError(f"servers.{key}.log: {_NEEDS_RUN} a deployed server's log")
            # The pod knows it by its URL. Its release is then a label, and its log is judged here.
            release = own[0].scope.release
            servers[key] = replace(
                found_at(spec, url=url),
                engine=spec.engine,
                releases=spec.releases or ([Release(release=release)] if release else []),
                log=LogRules(),
                require=[check for check in spec.require if check != "log"],
            )
            arguments += [f"--wait-for={url}", f"--wait-timeout={spec.start_timeout:g}"]
        elif pods > 1 and spec.managed:
            raise UsageError(
                f"--pods {pods} spreads load over one server, and each pod would start its own "
                f"'{key}': give it a `url`, or list it under kube.deploy"
            )
    for key, spec in servers.items():
        # With the probes off a reference is not started, so the pod is not told of it.
        if spec.reference and re.split("[@+]", spec.reference)[0] not in servers:
            why = spec.waive.get("parity", PROBES_OFF)
            servers[key] = replace(spec, reference=None, waive=spec.waive | {"parity": why})
    arguments += [f"--server={server}" for server in options.servers if "+" in server]
    cases = [case for case in plan.cases if any(case in slot.cases for slot in slots)]
    suites = [suite for suite in plan.suites if any(suite in slot.suites for slot in slots)]
    if baseline := read_baseline(options):
        suites = [
            replace(suite, revision=suite.revision or baseline.dataset_revision(suite.title))
            for suite in suites
        ]
    # The pod's plan has no other work for a server's own limits to name.
    titles = {work.title for slot in slots for work in slot.work} if pods == 1 else set()
    for key, spec in servers.items():
        servers[key] = replace(spec, limits={t: spec.limits[t] for t in spec.limits if t in titles})
    if pods > 1:
        for case in cases:
            _check_spreadable(case, pods)
        limited = [work.title for slot in slots for work in slot.work if slot.spec.limits_of(work)]
        if limited and not collected:
            raise UsageError(f"the limits of {limited[0]}: {_NEEDS_RUN} several pods' figures")
        # Limits are judged here, on the merged figures.
        cases = [replace(case, limits=None) for case in cases]
        suites = [replace(suite, limits=None) for suite in suites]
        for key, spec in servers.items():
            servers[key] = replace(spec, require=[c for c in spec.require if c != "limits"])
    in_pod = replace(
        plan,
        servers=servers,
        cases=[_for_pod(case, servers) for case in cases],
        suites=[_for_pod(suite, servers) for suite in suites],
    )
    files = bundle(in_pod)
    if resolved.accepted and not collected:
        files[ACCEPTED_FILE] = dump_entries(resolved.accepted).encode()
    objects.insert(0, manifests.config_map(files))
    return Rendered(resolved, manifests, slots, pods, objects, arguments)


def _check_spreadable(case: Case, pods: int) -> None:
    if case.sweep or case.prefill_decode:
        raise UsageError(f"--pods: the case {case.name} must be steered from one pod")
    for stage in case.load:
        at_once = stage.concurrency or (stage.requests if stage.rate else 1)
        if min(at_once, stage.requests) < pods:
            raise UsageError(
                f"--pods {pods}: the case {case.name} has at most {min(at_once, stage.requests)} "
                "in flight, so a pod would be idle; raise its concurrency or its requests"
            )


def _for_pod(work: Work, servers: dict[str, Server]) -> Work:
    return replace(work, servers=[name for name in work.servers if name in servers])


def run_on_cluster(options: Options, rendered: Rendered, kubectl: Kubectl, emit: Emit) -> Run:
    """Create, follow, collect and delete. The results are those that a local run would write."""
    manifests = rendered.manifests

    def work(run: OpenRun) -> None:
        deliveries: list[Delivery] = []
        timeout = manifests.kube.schedule_timeout
        with ClusterRun(kubectl, manifests.name, timeout, run.emit) as cluster:
            try:
                for document in rendered.objects:
                    cluster.create(document)
                if deployed := rendered.deployed:
                    budget = max(slot.spec.start_timeout for slot in deployed)
                    cluster.wait_for_servers(len(deployed), budget)
                cluster.create(rendered.job())
                run.emit(Step(Scope(), "waiting for the Job"))
                for delivery in cluster.deliveries(rendered.pods):
                    deliveries.append(delivery)
            finally:
                _adopt(run, rendered, sorted(deliveries, key=lambda delivery: delivery.index))
                logs = cluster.server_logs() if rendered.deployed else {}
                for slot in rendered.deployed:
                    name = manifests.server_name(str(slot.scope.server))
                    _describe_deployed(run, slot, logs.get(name, ""), judge=bool(deliveries))

    return run_and_record("kube run", rendered.resolved, options, rendered.slots, work, emit)


def _adopt(run: OpenRun, rendered: Rendered, deliveries: list[Delivery]) -> None:
    """Take over what the pods found. The machine that counts is theirs."""
    run.fields["machine"] = None
    if not deliveries:
        return
    several = rendered.pods > 1
    for delivery in deliveries:
        run.results.adopt(delivery.folder, pod_prefix(delivery) if several else "")
    if several:
        found = merge_pods(rendered.resolved.plan, deliveries, rendered.pods)
    else:
        found = load_run(deliveries[0].folder)
    run.findings += lost_pods(deliveries, rendered.pods) + found.findings
    run.servers |= {server.scope: server for server in found.servers}
    run.cases |= {case.scope: case for case in found.cases}
    run.notes += found.notes
    run.fields |= {"machine": found.machine, "salt": found.salt}


def _describe_deployed(run: OpenRun, slot: Slot, text: str, *, judge: bool) -> None:
    """The pod knew a deployed server only by its URL: add its flags and its log."""
    name, spec = f"{slot.scope.server}.log", slot.spec
    write_atomic(run.results.logs / name, text.encode())
    run.servers[slot.scope] = replace(
        run.servers[slot.scope],
        launcher="kubernetes",
        args=spec.args,
        env=shown(spec.env, spec.secrets),
        logs=[f"logs/{name}"],
    )
    if judge:
        run.findings += log.findings(slot.scope, spec.log, text)
