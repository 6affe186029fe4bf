"""Joining partial results: the shards of a matrix, the pods of a load, the rounds of a case."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypeVar

from msgspec.structs import asdict, replace

from servegate._plan.cases import Targets
from servegate._records.errors import UsageError
from servegate._records.exchange import Exchange
from servegate._records.finding import Finding, Scope, Verdict, overall
from servegate._records.replies import Digest, Replies
from servegate._records.run import CaseResult, Measured, Policy, Run
from servegate._traffic.load.summary import summarise

M = TypeVar("M", bound=Measured)


def remeasured(
    result: M, records: Iterable[Exchange], planned: int, targets: Targets | None = None
) -> M:
    """`result` with the figures of these timed records. Percentiles cannot be averaged."""
    return replace(result, **asdict(summarise(records, planned, targets)))


def joined(parts: Mapping[str, Run]) -> Run:
    """All that the runs hold, side by side. Each key goes before the request ids of its run."""
    runs = [prefixed(run, prefix) for prefix, run in parts.items()]
    # A reference server starts in every run that needs it; the one that ran its cases wins.
    with_cases = [s for run in runs for s in run.servers if _ran(run, s.scope)]
    servers = {s.scope: s for s in [*(s for run in runs for s in run.servers), *with_cases]}
    notes = [note for run in runs for note in run.notes]
    machines = {run.machine for run in runs}
    if len(machines) > 1:
        notes.append("the parts ran on different kinds of machine, so none is recorded")
    return replace(
        runs[0],
        started=min(run.started for run in runs),
        duration_s=max(run.duration_s for run in runs),
        phases_s=max(runs, key=lambda run: run.duration_s).phases_s,
        interrupted=next((run.interrupted for run in runs if run.interrupted), None),
        shard=None,
        salt=runs[0].salt if len({run.salt for run in runs}) == 1 else None,
        machine=machines.pop() if len(machines) == 1 else None,
        notes=list(dict.fromkeys(notes)),
        policy=_one_policy([run.policy for run in runs]),
        servers=list(servers.values()),
        cases=[case for run in runs for case in run.cases],
        findings=[finding for run in runs for finding in run.findings],
        differences=[difference for run in runs for difference in run.differences],
    )


def merge_shards(shards: list[tuple[Path, Run]]) -> tuple[Run, dict[Path, str]]:
    """The run that one job would have made, and the prefix of each folder's request ids in it.

    A shard that is missing is an `error` finding, so that the others' results can still be read.
    """
    numbered, count = _numbered(shards)
    prefixes = {folder: f"s{index}-" for index, (folder, _) in numbered.items()}
    present = {server.name for _, run in shards for server in run.servers}
    parts = {
        prefixes[folder]: replace(
            run, findings=[f for f in run.findings if not _left_to_another(f, run, present)]
        )
        for folder, run in numbered.values()
    }
    merged = joined(parts)
    if len({case.scope for case in merged.cases}) < len(merged.cases):
        raise UsageError("two shards ran the same case on one release: they are of different plans")
    findings = list(merged.findings)
    if missing := [f"{index}/{count}" for index in range(1, count + 1) if index not in numbered]:
        message = f"no results from shard {', '.join(missing[:20])}"
        findings.append(Scope().finding("completion", Verdict.ERROR, message))
    # A shard's own verdict counts too: one that judged nothing has no finding to say so.
    verdicts = [Scope().finding("", run.verdict, "") for run in parts.values()]
    return replace(merged, findings=findings, verdict=overall(findings + verdicts)), prefixes


def prefixed_case(case: CaseResult, prefix: str) -> CaseResult:
    items = [replace(item, request_id=prefix + item.request_id) for item in case.items]
    replies = case.replies and replace(case.replies, id_prefix=prefix + case.replies.id_prefix)
    return replace(case, items=items, replies=replies)


def joined_replies(parts: list[Replies]) -> Replies | None:
    """The replies of one case, of which each part has sent a share."""
    if not parts:
        return None
    digests = [""] * len(parts[0].digests)
    for part in parts:
        for place, line in enumerate(part.digests):
            if line:
                digest = Digest.decode(line)
                digests[place] = replace(digest, id=f"{part.id_prefix}{digest.id}").encode()
    return replace(
        parts[0],
        digests=digests,
        texts={place: text for part in parts for place, text in part.texts.items()},
        leads={place: leads for part in parts for place, leads in part.leads.items()},
        refused=sum(part.refused for part in parts),
        hung_up=sum(part.hung_up for part in parts),
        id_prefix="",
    )


def _one_policy(policies: list[Policy]) -> Policy:
    return replace(
        policies[0],
        rules=list({rules.scope: rules for one in policies for rules in one.rules}.values()),
        left_out=list(dict.fromkeys(text for one in policies for text in one.left_out)),
    )


def _numbered(shards: list[tuple[Path, Run]]) -> tuple[dict[int, tuple[Path, Run]], int]:
    numbered: dict[int, tuple[Path, Run]] = {}
    first_folder, first = shards[0]
    for folder, run in shards:
        share = re.fullmatch(r"([1-9]\d{0,5})/([1-9]\d{0,5})", run.shard or "")
        if share is None or int(share[1]) > int(share[2]):
            raise UsageError(f"{folder} is not a shard: only runs made with --shard I/N are merged")
        index, count = int(share[1]), int(share[2])
        if not str(first.shard).endswith(f"/{count}"):
            raise UsageError(f"{folder} is shard {run.shard}, but {first_folder} is {first.shard}")
        if run.commit != first.commit and run.commit and first.commit:
            raise UsageError(f"{folder} and {first_folder} are shards of different commits")
        if index in numbered:
            raise UsageError(f"{numbered[index][0]} and {folder} are both shard {run.shard}")
        numbered[index] = folder, run
    return dict(sorted(numbered.items())), count


def prefixed(run: Run, prefix: str) -> Run:
    findings = [replace(f, request_id=f.request_id and prefix + f.request_id) for f in run.findings]
    return replace(run, findings=findings, cases=[prefixed_case(c, prefix) for c in run.cases])


def _ran(run: Run, server: Scope) -> bool:
    return any(case.scope.within(None) == server for case in run.cases)


def _left_to_another(finding: Finding, run: Run, present: set[str]) -> bool:
    """Each shard says of the other shards' servers that it did not compare them."""
    elsewhere = finding.server in present and not _ran(run, Scope(finding.server, finding.release))
    return elsewhere and (finding.check, finding.verdict) == ("baseline", Verdict.NOT_APPLICABLE)
