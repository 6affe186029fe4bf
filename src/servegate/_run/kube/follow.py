"""Follows one pod's log: progress goes to the user, and parcels to a receiver."""

import subprocess
import threading
from collections import deque
from collections.abc import Callable
from typing import IO

from servegate._run.kube.kubectl import Kubectl
from servegate._run.kube.manifests import JOB_CONTAINER
from servegate._run.kube.parcel import Receiver

_LONGEST_LINE = 1 << 16


class Follower:
    def __init__(
        self, kubectl: Kubectl, pod: str, spool: IO[bytes], show: Callable[[str], None]
    ) -> None:
        self.pod = pod
        self.receiver = Receiver(spool)
        self.tail: deque[str] = deque(maxlen=30)
        self._argv = kubectl.argv("logs", "--follow", pod, f"--container={JOB_CONTAINER}")
        self._show = show
        self._shown = 0
        self._process: subprocess.Popen[str] | None = None
        self._thread = threading.Thread()

    @property
    def following(self) -> bool:
        return self._thread.is_alive()

    def follow(self) -> None:
        """Start, or start again from the top: the API server drops streams that are idle."""
        self._process = subprocess.Popen(
            self._argv,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        )
        self._thread = threading.Thread(target=self._read, args=(self._process,), daemon=True)
        self._thread.start()

    def stop(self) -> None:
        if self._process:
            self._process.terminate()
            self._thread.join()

    def _read(self, process: "subprocess.Popen[str]") -> None:
        assert process.stdout
        assert process.stderr
        seen = 0
        with process:
            while line := process.stdout.readline(_LONGEST_LINE):
                if not self.receiver.take(line):
                    seen += 1
                    if seen > self._shown:
                        self._shown = seen
                        self.tail.append(line.rstrip())
                        self._show(line.rstrip())
            self.tail.extend(process.stderr.read().splitlines())
