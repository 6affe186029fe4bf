"""Plain requests and loads, for testing the client."""

from dataclasses import dataclass, field

from servegate._checks.load import judge_load
from servegate._engines.profile import Engine
from servegate._plan.cases import Case
from servegate._records.finding import Scope, overall
from servegate._records.request import Message, Request
from servegate._traffic.client.client import Client
from servegate._traffic.client.target import Target
from servegate._traffic.load.send import run_load


def target(url, **fields):
    defaults = {"model": "mock", "engine": Engine(name="openai", generic=True), "timeout": 30}
    return Target(url=url, **defaults | fields)


def ask(*parts, **fields):
    return Request(messages=(Message("user", parts or ("hello",)),), **{"max_tokens": 4} | fields)


def send(server, request=None, **fields):
    return Client(target(server.url, **fields)).send(request or ask())


@dataclass
class Numbered:
    """A workload whose prompts say their index. `turns` in a row make a conversation."""

    turns: int = 1
    fields: dict = field(default_factory=dict)

    def request(self, index):
        return ask(f"request {index}", **self.fields)

    def conversation(self, index):
        return index // self.turns if self.turns > 1 else None


class Load:
    """Runs a case, and keeps its outcome, records and findings."""

    def __init__(self, url, workload=None, *, timeout=30, options=None, **fields):
        case = Case(name="load", **fields)
        self.records = []
        self.outcome = run_load(
            target(url, timeout=timeout),
            workload or Numbered(),
            case,
            lambda exchange, body: self.records.append(exchange),
            **options or {},
        )
        self.measured = self.outcome.measured
        self.counts = (self.measured.succeeded, self.measured.failed, self.measured.unsent)
        self.findings = judge_load(Scope("mock", None, "load"), case, self.outcome)

    def verdict(self, check="completion"):
        return overall(finding for finding in self.findings if finding.check == check)

    def message(self, check="completion"):
        return "\n".join(finding.message for finding in self.findings if finding.check == check)
