"""The objects of one run: a ConfigMap and a Job, and a Deployment and Service for each server."""

import base64
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from servegate._models.model import model_of
from servegate._plan.kube import Deployment, Kube
from servegate._plan.servers import Server
from servegate._records.errors import UsageError
from servegate._run.kube.bundle import PLAN_FILE, SECRETS_FOLDER, refuse_secrets
from servegate._run.kube.kubectl import Object
from servegate._servers.command import command_words, fill
from servegate._servers.containers import image_name
from servegate._servers.launch.container import pod_command
from servegate._servers.releases import launch_of
from servegate._system.version import __version__

RUN_LABEL = "servegate/run"
SERVER_LABEL = "servegate/server"
PORT = 8000
DEFAULT_IMAGE = f"servegate:{__version__}"
JOB_CONTAINER, SERVER_CONTAINER = "servegate", "server"
# A pod's own /dev/shm has 64 MiB, which is too little for vLLM.
_SHARED_MEMORY: Mapping[str, tuple[str, Object]] = {
    "shm": ("/dev/shm", {"emptyDir": {"medium": "Memory"}})
}
_USER = 10001
# Long enough to read the log by hand. It is also what cleans up after a killed `kube run`.
_KEPT_S = 3600


@dataclass(frozen=True)
class Manifests:
    """Makes the objects of the run called `name`."""

    name: str
    kube: Kube

    def server_name(self, server: str) -> str:
        index = list(self.kube.deploy).index(server)
        plain = re.sub(r"[^a-z0-9]+", "-", server.lower()).strip("-")[:20].rstrip("-")
        return "-".join(filter(None, (self.name, plain, str(index) if plain != server else "")))

    def server_url(self, server: str) -> str:
        return f"http://{self.server_name(server)}:{PORT}"

    def config_map(self, files: Mapping[str, bytes]) -> Object:
        others = {name: data for name, data in files.items() if name != PLAN_FILE}
        binary = {name: base64.b64encode(data).decode() for name, data in others.items()}
        return self._object("v1", "ConfigMap", self.name) | _present(
            data={PLAN_FILE: files[PLAN_FILE].decode()}, binaryData=binary
        )

    def job(self, arguments: list[str], pods: int, *, starts_servers: bool) -> Object:
        kube = self.kube
        memory = "8Gi" if starts_servers else "1Gi"
        volumes: dict[str, tuple[str, Object]] = {
            "plan": ("/plan", {"configMap": {"name": self.name}}),
            "scratch": ("/tmp", {"emptyDir": {}}),
        }
        if starts_servers:
            volumes |= _SHARED_MEMORY
        if kube.secret:
            volumes["secret"] = (SECRETS_FOLDER, {"secret": {"secretName": kube.secret}})
        container = {
            "name": JOB_CONTAINER,
            "image": kube.image or DEFAULT_IMAGE,
            "command": _literal(["servegate", "kube", "pod", *arguments]),
            "workingDir": "/plan",
            "resources": _resources({"cpu": "1", "memory": memory} | kube.resources),
            "securityContext": {
                "runAsNonRoot": True,
                "runAsUser": _USER,
                "allowPrivilegeEscalation": False,
                "readOnlyRootFilesystem": True,
                "capabilities": {"drop": ["ALL"]},
                "seccompProfile": {"type": "RuntimeDefault"},
            },
        }
        pod = self._pod(container, volumes, kube.node_selector) | {"restartPolicy": "Never"}
        # With one limit for the whole Job, the first pod to fail would end the others.
        spread = {
            "completionMode": "Indexed",
            "completions": pods,
            "parallelism": pods,
            "backoffLimitPerIndex": 0,
        }
        return self._object("batch/v1", "Job", self.name) | {
            "spec": (spread if pods > 1 else {"backoffLimit": 0})
            | {
                "activeDeadlineSeconds": kube.deadline,
                "ttlSecondsAfterFinished": _KEPT_S,
                "template": {"metadata": {"labels": self._labels()}, "spec": pod},
            }
        }

    def server(self, server: str, spec: Server, release: str | None) -> list[Object]:
        """The Deployment and its Service."""
        settings, name = self.kube.deploy[server], self.server_name(server)
        gpus = settings.gpus or len(spec.gpus)
        spec = replace(spec, gpus=[str(number) for number in range(gpus)])
        resources = _resources(settings.resources)
        if gpus:
            for kind in ("requests", "limits"):
                resources[kind] = resources.get(kind, {}) | {settings.gpu_resource: str(gpus)}
        # A command's server may have no /health. The first completion is the real test anyway.
        probe = {"tcpSocket": {}} if spec.command else {"httpGet": {"path": "/health"}}
        container = _server_container(server, spec, settings, release) | {
            "ports": [{"containerPort": PORT}],
            "resources": resources,
            "readinessProbe": {kind: how | {"port": PORT} for kind, how in probe.items()}
            | {"periodSeconds": 2, "timeoutSeconds": 10},
        }
        pod = self._pod(container, _SHARED_MEMORY, settings.node_selector)
        if gpus:
            pod["tolerations"] = [{"key": settings.gpu_resource, "operator": "Exists"}]
        labels = self._labels() | {SERVER_LABEL: name}
        template = {"metadata": {"labels": labels}, "spec": pod}
        return [
            self._object("apps/v1", "Deployment", name)
            | {"spec": {"replicas": 1, "selector": {"matchLabels": labels}, "template": template}},
            self._object("v1", "Service", name)
            | {"spec": {"selector": labels, "ports": [{"port": PORT, "targetPort": PORT}]}},
        ]

    def _labels(self) -> dict[str, str]:
        return {"app.kubernetes.io/name": "servegate", RUN_LABEL: self.name}

    def _object(self, version: str, kind: str, name: str) -> Object:
        metadata = _present(name=name, namespace=self.kube.namespace, labels=self._labels())
        return {"apiVersion": version, "kind": kind, "metadata": metadata}

    def _pod(
        self, container: Object, volumes: Mapping[str, tuple[str, Object]], nodes: dict[str, str]
    ) -> Object:
        secret = self.kube.secret
        mounts = [{"name": name, "mountPath": path} for name, (path, _) in volumes.items()]
        container |= _present(
            envFrom=secret and [{"secretRef": {"name": secret}}], volumeMounts=mounts
        )
        return {
            "automountServiceAccountToken": False,
            # A Service named vllm would otherwise set VLLM_PORT, which vLLM reads as its own.
            "enableServiceLinks": False,
            "containers": [container],
            "volumes": [{"name": name, **source} for name, (_, source) in volumes.items()],
        } | _present(
            nodeSelector=nodes,
            imagePullSecrets=[{"name": name} for name in self.kube.image_pull_secrets],
        )


def _server_container(
    server: str, spec: Server, settings: Deployment, release: str | None
) -> Object:
    of_a_process = ("pair", "backend", "variants", "container_name")
    for key in (*of_a_process, "miniature", "chat_template", "reference"):
        if getattr(spec, key):
            raise UsageError(f"kube.deploy.{server}: a Deployment cannot use the server's `{key}`")
    if model_of(spec).built_as == "parrot":
        raise UsageError(
            f"kube.deploy.{server}: a Deployment cannot build a parrot. Put the files of "
            "`servegate parrot DIR` in its image, and start it with a `command`"
        )
    if spec.source and not spec.source.image:
        raise UsageError(f"kube.deploy.{server}: a Deployment needs `source` to be an image")
    image = settings.image
    if spec.command:
        key, words = "command", command_words(spec, PORT, release)
        env = {name: fill(value, spec, PORT, release) for name, value in spec.env.items()}
    else:
        launch = launch_of(spec)
        key = "args"
        words, env = pod_command(spec, PORT)
        if launch.image or spec.source:
            image = image or image_name(spec, launch.image, release)
    if image is None:
        raise UsageError(f"kube.deploy.{server}: give the `image` to run this server in")
    refuse_secrets("\n".join([*words, *env.values()]))
    variables = zip(env, _literal(env.values()), strict=True)
    return {"name": SERVER_CONTAINER, "image": image, key: _literal(words)} | _present(
        env=[{"name": name, "value": value} for name, value in variables]
    )


def _resources(requests: Mapping[str, str]) -> Object:
    """No CPU limit: throttling would show up as the server's latency."""
    limits = {name: amount for name, amount in requests.items() if name != "cpu"}
    return _present(requests=dict(requests), limits=limits)


def _literal(words: Iterable[str]) -> list[str]:
    """Kubernetes replaces `$(NAME)` by a variable, a secret one too, unless the `$` is doubled."""
    return [word.replace("$", "$$") for word in words]


def _present(**fields: object) -> Object:
    return {name: value for name, value in fields.items() if value}
