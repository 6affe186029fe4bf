"""The user's `kubectl`, pointed at one cluster and namespace."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from servegate._records.errors import RunnerError
from servegate._system.commands import CommandError, CommandTimeoutError, output
from servegate._system.text import shorten

Object = dict[str, Any]
_TIMEOUT_S = 60


@dataclass(frozen=True)
class Kubectl:
    kubeconfig: Path | None = None
    context: str | None = None
    namespace: str | None = None

    def argv(self, *words: str) -> list[str]:
        program = shutil.which("kubectl")
        if program is None:
            raise RunnerError("`servegate kube run` needs kubectl on PATH")
        given = {
            "kubeconfig": self.kubeconfig,
            "context": self.context,
            "namespace": self.namespace,
        }
        return [program, *(f"--{name}={value}" for name, value in given.items() if value), *words]

    def call(self, *words: str, document: Object | None = None) -> str:
        given = "" if document is None else json.dumps(document)
        try:
            return output(self.argv(*words), input=given, timeout=_TIMEOUT_S)
        except CommandTimeoutError as error:
            raise CommandTimeoutError(f"kubectl {words[0]} failed: {error}") from None
        except CommandError as error:
            # Lines such as `E1225 10:00:00 memcache.go:265] ...` repeat the last one.
            said = " ".join(line for line in error.log.splitlines() if ".go:" not in line)
            raise RunnerError(f"kubectl {words[0]} failed: {shorten(said, 600) or error}") from None

    def create(self, document: Object) -> Object:
        """Unlike `apply`, this never takes over an object that exists."""
        made: Object = json.loads(self.call("create", "-f", "-", "-o", "json", document=document))
        return made

    def items(self, kinds: str, *selectors: str) -> list[Object]:
        found: list[Object] = json.loads(self.call("get", kinds, *selectors, "-o", "json"))["items"]
        return found
