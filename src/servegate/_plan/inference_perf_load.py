"""The `load` section of an inference-perf config, as the fields of a case."""

import math
import os
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from servegate._plan.cases import Amount, Count, Fraction, Positive, Saturation, Stage, Sweep, Trace
from servegate._plan.traces import TraceRows, read_trace
from servegate._plan.typed import Cursor
from servegate._records.errors import UsageError

_Kind = Literal["constant", "poisson", "concurrent", "trace_replay", "trace_session_replay"]
_ARRIVALS = {"constant": "scattered", "poisson": "poisson"}


def load_fields(load: Cursor, lengths: Cursor, unused: list[Cursor]) -> dict[str, Any]:
    """`lengths` is `data.trace`, which also decides how many requests a stage has."""
    load.only(
        "type interval stages sweep num_workers worker_max_concurrency worker_max_tcp_connections "
        "trace circuit_breakers request_timeout request_retries request_retry_backoff_sec "
        "stage_teardown_grace_seconds lora_traffic_split base_seed"
    )
    kind = load["type"].get(_Kind, "constant")
    if kind == "trace_session_replay":
        raise load["type"].unsupported(kind)
    load.refuse(circuit_breakers="circuit breakers", request_retries="retries, which hide faults")
    unused += [load["request_retry_backoff_sec"], load["stage_teardown_grace_seconds"]]
    if kind != "trace_replay":
        unused.append(load["trace"])
    pause = load["interval"].get(float, 1.0)
    if pause < 0:
        raise load["interval"].error("must not be negative")
    fields: dict[str, Any] = {
        "arrival": _ARRIVALS.get(kind, "constant"),
        "seed": abs(load["base_seed"].get(int, 0)),
        "models": _adapters(load["lora_traffic_split"]),
    }
    cap, workers = _cap_and_workers(load, kind)
    if load["sweep"]:
        if kind not in _ARRIVALS or lengths:
            raise load["sweep"].error("needs load.type: constant or poisson, and no trace")
        unused.append(load["stages"])
        sweep = Sweep(saturation=_saturation(load["sweep"]))
        return fields | {
            "sweep": sweep,
            "concurrency": cap,
            "stage_pause": pause,
            "workers": workers,
        }

    sizes_file, sizes = _trace(lengths) if lengths else (None, None)
    times_file, times = _trace(load["trace"]) if kind == "trace_replay" else (None, None)
    stages = [_stage(stage, kind, cap, sizes, times) for stage in load["stages"].entries()]
    if not stages:
        raise load["stages"].error("at least one stage is required")
    return fields | {
        "stages": stages,
        "stage_pause": pause if len(stages) > 1 else 0.0,
        "workers": min(workers, *(stage.concurrency or stage.requests for stage in stages)),
        "trace": Trace(times=times_file, lengths=sizes_file) if sizes or times else None,
    }


def _cap_and_workers(load: Cursor, kind: str) -> tuple[int | None, int]:
    # inference-perf has one worker for each core by default. One of ours does the work of many.
    cores, workers = os.cpu_count() or 1, load["num_workers"].get(Count, None)
    per_worker = [load["worker_max_concurrency"], load["worker_max_tcp_connections"]]
    cap = None
    if workers is not None or any(per_worker):
        in_flight = per_worker[0].get(Count, 100) if kind != "concurrent" else 0
        limits = filter(None, (in_flight, per_worker[1].get(Count, 2500)))
        cap = min(limits, default=0) * (cores if workers is None else max(1, workers))
    return cap or None, max(1, min(workers or 1, cores))


def _stage(
    stage: Cursor, kind: str, cap: int | None, sizes: TraceRows | None, times: TraceRows | None
) -> Stage:
    stage.only("rate duration num_requests concurrency_level")
    if kind == "concurrent":
        level = stage["concurrency_level"].get(Positive)
        requests = stage["num_requests"].get(Positive)
        return Stage(
            requests=len(sizes) if sizes else requests, concurrency=min(level, cap or level)
        )
    for key in ("num_requests", "concurrency_level"):
        if stage[key]:
            raise stage[key].error("needs load.type: concurrent")
    rate, duration = stage["rate"].get(Amount), stage["duration"].get(Amount)
    if not ((sizes and kind != "constant") or 1 <= rate * duration < 2**53):
        raise stage.error(f"rate times duration is {rate * duration:g} requests")
    if kind == "constant" and not math.isclose(int(rate * duration), rate * duration):
        # The whole requests are spread over the whole duration.
        rate, requests = int(rate * duration) / duration, int(rate * duration)
    else:
        requests = 0 if sizes else int(rate * duration)
    requests = len(sizes) if sizes else requests
    if times:
        if requests > len(times):
            raise stage.error(f"it has {requests:,} requests, and load.trace {len(times):,} times")
        rate = round(requests / max(times.seconds[requests - 1], 1.0), 6)
    return Stage(requests=requests, rate=rate, concurrency=cap if cap and cap < requests else None)


def _trace(trace: Cursor) -> tuple[Path, TraceRows]:
    trace.only("file format")["format"].get(Literal["AzurePublicDataset"], None)
    if (path := trace["file"].path()) is None:
        raise trace["file"].error("is required")
    try:
        return path, read_trace(path)
    except UsageError as error:
        raise trace["file"].error(str(error)) from None


def _saturation(sweep: Cursor) -> Saturation:
    sweep.only("type num_requests timeout num_stages stage_duration saturation_percentile")
    return Saturation(
        spacing=sweep["type"].get(Literal["geometric", "linear"]),
        burst=sweep["num_requests"].get(Positive, 2000),
        burst_timeout_s=sweep["timeout"].get(Amount, 60.0),
        stages=sweep["num_stages"].get(Positive, 5),
        stage_s=sweep["stage_duration"].get(Amount, 180.0),
        percentile=sweep["saturation_percentile"].get(Annotated[float, Meta(ge=0, le=100)], 95.0),
    )


def _adapters(split: Cursor) -> dict[str, float]:
    shares: dict[str, float] = {}
    for entry in split.entries():
        name = entry.only("name split")["name"].get(str)
        shares[name] = shares.get(name, 0.0) + entry["split"].get(Fraction)
    if shares and not math.isclose(total := sum(shares.values()), 1):
        raise split.error(f"the splits add up to {total:g}, and must add up to 1")
    return shares
