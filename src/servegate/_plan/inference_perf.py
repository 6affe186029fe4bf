"""Reads a config of inference-perf (schema 0.7.0) as a plan with one server and one case.

Every key is mapped, noted or refused, and the defaults here are inference-perf's.
"""

import re
from pathlib import Path
from typing import Any, Literal

from servegate._plan.cases import Amount, Case, Targets
from servegate._plan.document import Document, Node, key_name, read_document
from servegate._plan.inference_perf_data import data_fields
from servegate._plan.inference_perf_load import load_fields
from servegate._plan.plan import Plan
from servegate._plan.servers import Server
from servegate._plan.typed import Cursor
from servegate._records.errors import UsageError
from servegate._system import secrets

_SECTIONS = "api data load server tokenizer metrics report storage circuit_breakers"
_SERVER_KEYS = "type model_name base_url ignore_eos api_key cert_path key_path"
_GOODPUT = {"ttft": "ttft_ms", "tpot": "tpot_ms", "request_latency": "e2e_ms"}


def is_inference_perf(document: dict[str, Any]) -> bool:
    ours = document.keys() & {"servers", "cases", "suites"}
    return not ours and bool(document.keys() & {"api", "data", "load"})


def convert(document: dict[str, Any], path: Path) -> tuple[Plan, list[str]]:
    """The plan, and one note for each section that has keys with no effect here."""
    # The file is read again for its lines and its text as typed, which a pipe does not allow.
    nodes = (
        read_document(path) if path.is_file() else Document(path, Node.of(document, lambda _: 0))
    )
    config, unused = Cursor(nodes), list[Cursor]()
    case = _case(config, unused)
    timeout = config["load"]["request_timeout"].get(Amount, Plan(servers={}).timeout)
    # The config describes all of the traffic, so no probes are added to it.
    servers = {"server": _server(config, case, unused)}
    plan = Plan(servers=servers, cases=[case], timeout=timeout, probes=False)
    by_section: dict[str | int, list[str]] = {}
    for key in filter(_is_set, unused):
        by_section.setdefault(key.keys[0], []).append(key_name(key.keys))
    notes = [
        f"inference-perf config: not used, with no effect on the traffic: {', '.join(names)}"
        for names in by_section.values()
    ]
    return plan, notes


def case_of_config(path: Path) -> tuple[Case, list[str]]:
    """A config's traffic, for a plan that has servers of its own. The notes name no file."""
    config, unused = Cursor(read_document(path, "config")), list[Cursor]()
    if not (isinstance(config.value, dict) and is_inference_perf(config.value)):
        raise UsageError(f"{path} is no inference-perf config: it has no `api`, `data` or `load`")
    case = _case(config, unused)
    server = config["server"].only(_SERVER_KEYS)
    replaced = [config["api"]["headers"], config["load"]["request_timeout"], config["tokenizer"]]
    replaced += [server[key] for key in server.names() if key != "ignore_eos"]
    reasons = {"the plan's own settings replace these": replaced, "these have no effect": unused}
    notes = [
        f"inference-perf configs: {reason}: {', '.join(names)}"
        for reason, keys in reasons.items()
        if (names := [key_name(key.keys) for key in keys if _is_set(key)])
    ]
    return case, notes


def case_name(text: str) -> str:
    return re.sub(r"^\W+|[^\w.+-]", "_", text)[:63]


def _is_set(key: Cursor) -> bool:
    return key.value not in (None, {}, [])


def _case(config: Cursor, unused: list[Cursor]) -> Case:
    config.only(_SECTIONS)
    unused += [config["metrics"], config["storage"], config["circuit_breakers"]]
    data, load = config["data"], config["load"]
    if data["trace"] and data["type"].value != "random":
        raise data["trace"].error("is read only by data.type: random")
    fields = _api_fields(config["api"], unused) | load_fields(load, data["trace"], unused)
    planned = sum(stage.requests for stage in fields["stages"]) if "stages" in fields else None
    fields |= data_fields(data, fields["api"], planned, unused)
    ignore_eos = config["server"]["ignore_eos"].get(bool, True)
    return Case(
        name=case_name(config.document.path.stem),
        ignore_eos=ignore_eos and fields["api"] != "messages",
        targets=_targets(config["report"], unused),
        **fields,
    )


def _api_fields(api: Cursor, unused: list[Cursor]) -> dict[str, Any]:
    api.only(
        "type streaming headers response_format slo_unit slo_tpot_header slo_ttft_header "
        "session_id_header_key session_token_header_key"
    )
    kind = api["type"].get(Literal["completion", "chat", "anthropic_messages"], "completion")
    api.refuse(session_id_header_key="session headers", session_token_header_key="session headers")
    unused += [api["slo_unit"], api["slo_tpot_header"], api["slo_ttft_header"]]
    extra_body = {}
    if kind == "anthropic_messages":
        kind = "messages"
        unused.append(api["response_format"])
    elif wanted := api["response_format"].only("type name json_schema"):
        shape = {"type": wanted["type"].get(Literal["json_schema", "json_object"], "json_schema")}
        if shape["type"] == "json_schema":
            name = wanted["name"].get(str, "structured_output")
            shape["json_schema"] = {
                "name": name,
                "schema": wanted["json_schema"].get(dict[str, Any], None),
            }
        extra_body["response_format"] = shape
    return {"api": kind, "stream": api["streaming"].get(bool, False), "extra_body": extra_body}


def _targets(report: Cursor, unused: list[Cursor]) -> Targets | None:
    constraints = report["goodput"]["constraints"]
    unused += [report[key] for key in report.names() if key != "goodput"]
    unused += [constraints[key] for key in constraints.names() if key not in _GOODPUT]
    targets = {
        ours: 1000 * constraints[theirs].get(Amount)
        for theirs, ours in _GOODPUT.items()
        if constraints[theirs]
    }
    return Targets(**targets) if targets else None


def _server(config: Cursor, case: Case, unused: list[Cursor]) -> Server:
    server = config["server"].only(_SERVER_KEYS)
    kind = server["type"].get(Literal["vllm", "sglang", "tgi", "mock"], "vllm")
    if kind == "mock":
        raise server["type"].error("mock sends no requests; name a real server's type")
    headers = config["api"]["headers"].get(dict[str, str], {})
    if key := server["api_key"].get(str, ""):
        secrets.remember(key)
        headers["Authorization"] = f"Bearer {key}"

    tokenizer = config["tokenizer"]
    tokenizer.only("pretrained_model_name_or_path trust_remote_code token load_timeout")
    secrets.remember(tokenizer["token"].get(str, None))
    # A name on the hub is not downloaded: the server's own /tokenize does the same job.
    file = tokenizer["pretrained_model_name_or_path"].path()
    file = file / "tokenizer.json" if file and file.is_dir() else file
    file = file if file and file.is_file() else None
    used = "pretrained_model_name_or_path" if file else None
    unused += [tokenizer[name] for name in tokenizer.names() if name != used]

    return Server(
        engine=kind if server else None,
        url=server["base_url"].get(str, None),
        model=server["model_name"].get(str, None),
        modalities=sorted(case.media_kinds | {"text"}),
        tokenizer=str(file) if file else None,
        headers=headers,
        client_cert=server["cert_path"].path(),
        client_key=server["key_path"].path(),
    )
