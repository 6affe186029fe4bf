"""A whole plan. descriptions.toml says what each key means."""

from typing import Annotated

from msgspec import Meta

from servegate._plan.cases import Amount, Case, Name, Section, Size, Suite
from servegate._plan.kube import Kube
from servegate._plan.margins import Margin
from servegate._plan.servers import Server


class Margins(Section, frozen=True, kw_only=True):
    """The changes against a baseline that matter: in points of accuracy, otherwise relative."""

    accuracy: Margin = 0.10
    timing: Margin = 0.10
    output_length: Margin = 0.25
    kv_capacity: Margin = 0.05
    memory: Margin = 0.20


class Change(Section, frozen=True, kw_only=True):
    """How `diff --base-ref` follows a change to an engine's checkout, or to a plugin."""

    most: Annotated[int, Meta(ge=0)] = 3
    must_run: Annotated[float, Meta(ge=0, le=1)] = 0.0


class Plan(Section, frozen=True, kw_only=True):
    """Servers, and the cases and suites to run on them."""

    servers: dict[Name, Server]
    cases: list[Case] = []
    suites: list[Suite] = []
    size: Size = "cpu"
    timeout: Amount = 300.0
    probes: bool = True
    checks: list[str] = []
    margins: Margins = Margins()
    change: Change = Change()
    kube: Kube | None = None

    @property
    def work(self) -> list[Case | Suite]:
        return [*self.cases, *self.suites]
