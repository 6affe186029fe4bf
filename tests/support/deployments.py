"""One deployment of a large Llama, as each kind of file has it."""

SPECULATION = '{"model": "meta-llama/Llama-3.2-1B-Instruct", "num_speculative_tokens": 4}'
COMPOSE = f"""
x-gpus: &gpus
  deploy: {{resources: {{reservations: {{devices: [{{driver: nvidia, count: 8}}]}}}}}}
services:
  proxy:
    image: nginx:1.27
    command: [nginx, -g, daemon off;]
  llama:
    <<: *gpus
    image: vllm/vllm-openai:${{VLLM_TAG:-v0.36.0}}
    ports: !override ["8000:8000"]
    environment:
      - HF_TOKEN=hf_abcdefghijklmnopqrstuvwxyz012345
      - VLLM_MAX_STOP_STRINGS=16
    command: >
      --model meta-llama/Llama-3.3-70B-Instruct
      --tensor-parallel-size 8 --quantization fp8 --gpu-memory-utilization 0.90
      --max-model-len 131072 --max-num-seqs 64 --api-key sk-live-4f9a8b7c6d5e
      --enable-lora --max-loras 3 --lora-modules sql=/adapters/sql chat=/adapters/chat
      --speculative-config '{SPECULATION}'
      --enable-auto-tool-choice --tool-call-parser llama3_json
"""
_CONFIG = f"""
model: meta-llama/Llama-3.3-70B-Instruct
tensor-parallel-size: 8
quantization: fp8
gpu_memory_utilization: 0.90
max-model-len: 131072
max-num-seqs: 8
enable-lora: true
trust-remote-code: false
max-loras: 3
lora-modules: [sql=/adapters/sql, chat=/adapters/chat]
speculative-config: {SPECULATION}
enable-auto-tool-choice: true
tool-call-parser: llama3_json
"""
_FLAGS = f"""-tp 8 -q fp8 --gpu-memory-utilization=0.90 --max_model_len 128K \\
  --max-num-seqs "$SEQS" --api-key=sk-live-4f9a8b7c6d5e --enable-lora --max-loras 3 \\
  --lora-modules sql=/adapters/sql --speculative-config '{SPECULATION}' \\
  --enable-auto-tool-choice --tool-call-parser llama3_json"""
_INDENTED = _CONFIG.replace("\n", "\n    ")
KUBERNETES = f"""
kind: ConfigMap
data:
  serve.yaml: |{_INDENTED}
---
kind: Deployment
spec:
  template:
    spec:
      initContainers:
        - {{name: fetch, image: vllm/vllm-openai:v0.36.0, command: [hf, download, --quiet, x]}}
      containers:
        - name: server
          image: vllm/vllm-openai:v0.36.0
          command: [/bin/sh, -c]
          args: ["exec vllm serve --config /etc/vllm/serve.yaml --max-num-seqs $(SEQS)"]
          env:
            - {{name: SEQS, value: "64"}}
            - {{name: VLLM_MAX_STOP_STRINGS, value: "16"}}
            - {{name: HF_TOKEN, valueFrom: {{secretKeyRef: {{name: hub, key: token}}}}}}
"""
HELM = f"""
servingEngineSpec:
  modelSpec:
    - name: llama
      repository: vllm/vllm-openai
      tag: v0.36.0
      modelURL: meta-llama/Llama-3.3-70B-Instruct
      enableLoRA: true
      enableTool: true
      toolCallParser: llama3_json
      env: [{{name: VLLM_MAX_STOP_STRINGS, value: "16"}}]
      vllmConfig:
        v0: "0"
        tensorParallelSize: 8
        maxModelLen: 131072
        maxNumSeqs: 64
        maxLoras: 3
        gpuMemoryUtilization: 0.90
        extraArgs: [--quantization, fp8, --speculative-config, '{SPECULATION}']
routerSpec: {{repository: lmcache/lmstack-router, tag: latest, extraArgs: [--log-stats]}}
"""
# Each is a repository's files. The first deploys the engine.
FORMS = {
    "compose": {"deploy/compose.yaml": COMPOSE},
    "kubernetes": {"k8s/llama.yaml": KUBERNETES},
    "helm": {"values.yaml": HELM},
    "mounted_config": {
        "compose.yaml": "services:\n  llm:\n    image: vllm/vllm-openai:v0.36.0\n"
        "    env_file: llm.env\n    volumes: [./conf:/etc/llm:ro]\n"
        "    command: [--config=/etc/llm/a.yaml, --max-num-seqs, '${SEQS}']\n",
        "conf/a.yaml": _CONFIG,
        "llm.env": "VLLM_MAX_STOP_STRINGS='16'  # why\n",
        ".env": "SEQS=64\n",
    },
    "script": {
        "serve.sh": "#!/bin/sh\n# vllm serve old --swap-space 4\nSEQS=${SEQS:-64}\n"
        "export VLLM_MAX_STOP_STRINGS=16\necho starting vllm serve\n"
        f'exec vllm serve "$MODEL" {_FLAGS} "$@" 2>&1 | tee log\n',
        "requirements.txt": "vllm==0.36.0\n",
    },
    "array": {
        "serve.sh": f"SEQS=64\nARGS=(\n  # all of them\n  {_FLAGS.replace(chr(92), '')}\n)\n"
        'VLLM_MAX_STOP_STRINGS=16 python3 -m vllm.entrypoints.openai.api_server "${ARGS[@]}" &\n',
    },
    "docker_run": {
        "run.sh": "SEQS=64\ndocker run --gpus all -e VLLM_MAX_STOP_STRINGS=16 -p 80:8000 \\\n"
        f"  vllm/vllm-openai:v0.36.0 meta-llama/Llama-3.3-70B-Instruct {_FLAGS}\n",
    },
    "dockerfile": {
        "Dockerfile": "FROM vllm/vllm-openai:v0.36.0\nENV VLLM_MAX_STOP_STRINGS 16\n"
        'COPY a.yaml /app/\nCMD ["--config", "/app/a.yaml", \\\n "--max-num-seqs", "64"]\n',
        "a.yaml": _CONFIG,
    },
    "systemd": {
        "vllm.service": '[Service]\nEnvironment="SEQS=64" VLLM_MAX_STOP_STRINGS=16\n'
        f"ExecStart=/opt/venv/bin/vllm serve llama {_FLAGS}\n",
    },
}
CONFIG = _CONFIG
