"""A toy vLLM with the features of the named settings, and each bug that `--bug` names.

It recites as `MockParrot` does. Its dice follow the adapter, the weights and the cache.
"""

import argparse
import json
import os
import signal
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from servegate._apis.pooling import ROUTES
from servegate._models.chat_template import render
from servegate._models.parrot.adapters import UNFIT_ADAPTERS
from servegate._models.parrot.pooling import pooled, token_count
from servegate._models.parrot.script import DICE, DIE, END, LAG
from support.mock_parrot import COMES_OUT, MockParrot
from support.toy_vllm import toy_server

CONTEXT = 600
FLAGS = """
host port served-model-name dtype max-model-len num-gpu-blocks-override tool-call-parser runner
reasoning-parser default-chat-template-kwargs lora-modules max-loras max-lora-rank convert
speculative-config kv-transfer-config data-parallel-size data-parallel-address shutdown-timeout
quantization max-num-seqs api-server-count
"""
SWITCHES = """
enable-lora enable-auto-tool-choice enforce-eager enable-prompt-tokens-details
no-enable-chunked-prefill
"""


def feature_server(folder, *bugs, **keys):
    """A plan's parrot on this toy."""
    files = {
        "vllm/entrypoints/cli/main.py": "from support.feature_server import main\nmain()",
        "vllm/envs.py": 'NAMES = ["VLLM_KNOWN"]',
    }
    toy = toy_server(folder, files)
    server = {key: toy[key] for key in ("engine", "source", "env")} | {"parrot": True}
    return server | {"args": [word for bug in bugs for word in ("--bug", bug)]} | keys


@dataclass(kw_only=True)
class FeatureServer(MockParrot):
    given: argparse.Namespace

    def __post_init__(self):
        self.script, self.bugs = self._recite, self.given.bug
        self.adapters = dict(one.split("=") for one in filter(None, [self.given.lora_modules]))
        self.face, self.cache, self.stored, self.busy = " red", {}, set(), []
        self.counters = dict.fromkeys(("drafted", "accepted", "hits", "output", "prompt"), 0)
        self.awake, self.ending = threading.Event(), threading.Event()
        self.awake.set()
        self.routes |= {route.path: self._pool for route in ROUTES}
        self.routes |= dict.fromkeys(
            ("/sleep?level=0", "/sleep?level=1", "/pause?mode=keep"), self._sleep
        )
        self.routes |= dict.fromkeys(
            ("/wake_up", "/resume"), lambda seen: (self.awake.set(), (200, {}))[1]
        )
        self.routes |= {
            "/v1/models": self._models,
            "/metrics": self._metrics,
            "/is_sleeping": (200, {"is_sleeping": False}),
            "/v1/load_lora_adapter": self._load,
            "/v1/unload_lora_adapter": self._unload,
            "/reset_prefix_cache": self._empty,
            "/collective_rpc": self._reload,
        }

    def _models(self, seen):
        listed = [{"id": name, "max_model_len": CONTEXT} for name in ("parrot", *self.adapters)]
        return 200, {"data": listed}

    def _metrics(self, seen):
        names = {
            "drafted": "spec_decode_num_draft_tokens_total",
            "accepted": "spec_decode_num_accepted_tokens_total",
            "hits": "external_prefix_cache_hits_total",
            "output": "generation_tokens_total",
            "prompt": "prompt_tokens_total",
        }
        lines = [f'vllm:{name}{{engine="1"}} {self.counters[key]}' for key, name in names.items()]
        return 200, "\n".join([*lines, f"vllm:num_requests_running {len(self.busy)}", ""])

    def _sleep(self, seen):
        if "never_sleeps" not in self.bugs:
            self.awake.clear()
        return 200, {}

    def _load(self, seen):
        path = Path(seen.json["lora_path"])
        if path.name == "dora" or (path.name in UNFIT_ADAPTERS and "takes_any" not in self.bugs):
            return 400, {"error": {"message": "it does not fit"}}
        self.adapters[seen.json["lora_name"]] = str(path)
        return 200, {}

    def _unload(self, seen):
        if "keeps_unloaded" not in self.bugs:
            del self.adapters[seen.json["lora_name"]]
        return 200, {}

    def _empty(self, seen):
        if "keeps_cache" not in self.bugs:
            self.cache.clear()
        return 200, {}

    def _reload(self, seen):
        self.face = " green" if "other" in seen.json["kwargs"]["weights_path"] else " red"
        return 200, {}

    def _dice(self, model):
        """The logprob of each face."""
        path = Path(self.adapters.get(model, ""))
        every = json.loads((path.parent / "logprobs.json").read_text()) if path.name else {}
        if path.name not in every or (path.name, "ignores_mlp") in [
            ("black", b) for b in self.bugs
        ]:
            return {face: -5.0 * (face != self.face) for face in DICE}
        is_off = "wrong_scale" in self.bugs and path.name == "rslora"
        return {face: logprob / (1 + is_off) for face, logprob in every[path.name].items()}

    def _recite(self, seen, wire):
        body, model = seen.json, seen.json["model"]
        if model not in ("parrot", *self.adapters):
            return wire.reply(404, {"error": {"message": "no such model"}})
        self.awake.wait()
        self.busy.append(model)
        try:
            if "leaks" in self.bugs:
                time.sleep(0.05)
                model = (
                    max(self.busy, key=self.adapters.__contains__) if model == "parrot" else model
                )
            if body.get("ignore_eos") and body["max_tokens"] > 100:
                return self._until_the_end(body, wire)
            return self._answer_as(model, seen, wire)
        finally:
            self.busy.remove(body["model"])

    def _answer_as(self, model, seen, wire):
        body, turns = seen.json, seen.json.get("messages")
        prompt = render(self.template, turns, prompt=True) if turns else seen.text
        tokens = [token.decode("latin-1") for token in self.encode(prompt)]
        rank = "0" if "one_rank" in self.bugs else seen.headers.get("x-data-parallel-rank")
        key = (prompt, rank, "" if "shared_cache" in self.bugs else self.adapters.get(model))
        cached, dice = key in self.cache, self.cache.setdefault(key, self._dice(model))
        if prompt in self.stored and not cached and "idle_connector" not in self.bugs:
            self.counters["hits"] += len(tokens)
            tokens = tokens[:-1] if "garbled_load" in self.bugs else tokens
        self.stored.add(prompt)
        faces = COMES_OUT | {DIE: max(dice, key=dice.get)}
        script = [*tokens[-LAG:], END]
        said = [faces.get(one, one) for one in script[: script.index(END)][: body["max_tokens"]]]
        if "sampled_garbage" in self.bugs and body.get("temperature"):
            said[2] = " pap"
        self.counters["drafted"] += len(said)
        self.counters["accepted"] += len(said) * ("rejects_drafts" not in self.bugs)
        self.counters["output"] += len(said)
        self.counters["prompt"] += len(tokens)
        usage = {"prompt_tokens": len(tokens), "completion_tokens": len(said)}
        usage["prompt_tokens_details"] = {"cached_tokens": 384 * cached}
        top = [{"token": face, "logprob": logprob} for face, logprob in dice.items()]
        logprobs = [{"token": one, "logprob": 0, "top_logprobs": top} for one in said]
        choice = {"logprobs": {"content": logprobs}} if turns and body.get("logprobs") else {}
        return self._send(wire, body, "".join(said), "stop", usage, choice)

    def _until_the_end(self, body, wire):
        self.ending.wait(20)
        cut = {"passes_off": (3, "stop"), "aborts": (3, "abort")}
        count, finish = next(
            (cut[b] for b in self.bugs if b in cut), (body["max_tokens"], "length")
        )
        return self._send(
            wire, body, "a", finish, {"prompt_tokens": 1, "completion_tokens": count}, {}
        )

    def _send(self, wire, body, text, finish, usage, choice):
        said = {"delta" if body.get("stream") else "message": {"content": text}}
        choice |= {
            "index": 0,
            "finish_reason": finish,
            **(said if "messages" in body else {"text": text}),
        }
        if not body.get("stream"):
            return wire.reply(200, {"choices": [choice], "usage": usage})
        wire.event({"choices": [choice], "usage": usage})
        return wire.end()

    def _pool(self, seen):
        route = next(one for one in ROUTES if one.path == seen.path)
        config = json.loads(Path(self.given.model, "config.json").read_text())
        modality = {1: "rerank", 3: "classification"}.get(len(config.get("id2label", ())))
        if (modality or "embedding") not in route.modalities or (route.query and not modality):
            return 404, {"error": {"message": "no such route"}}
        texts = [seen.json.get(route.query, "") + text for text in seen.json[route.texts]]
        if max(map(token_count, texts)) > CONTEXT and "truncates" not in self.bugs:
            return 400, {"error": {"message": "too long"}}
        values = [pooled(text, modality or "embedding", mean="mean" in self.bugs) for text in texts]
        rows = [
            {"index": n, route.numbers: v[0] if route.query else v} for n, v in enumerate(values)
        ]
        if route.rows == "results" and "unsorted" not in self.bugs:
            rows.sort(key=lambda row: -row[route.numbers])
        return 200, {route.rows: rows, "usage": {"total_tokens": sum(map(token_count, texts))}}


def main():
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("serve")
    parser.add_argument("model")
    parser.add_argument("--bug", action="append", default=[])
    parser.add_argument("--kv-cache-dtype", choices=["auto", "fp8"])
    for name in {*FLAGS.split()} - {os.environ.get("DROPPED")}:
        parser.add_argument(f"--{name}")
    for name in SWITCHES.split():
        parser.add_argument(f"--{name}", action="store_true")
    given = parser.parse_args()
    with FeatureServer(given=given, port=int(given.port)) as server:
        signal.signal(signal.SIGTERM, lambda *_: server.ending.set())
        while server.busy or not server.ending.is_set():
            time.sleep(0.02)
    sys.exit(0)
