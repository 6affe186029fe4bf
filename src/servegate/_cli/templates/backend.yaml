# The engine behind the gateway of << plan >>. `servegate up` starts it, and gives its address to
# the command after `--` as SERVEGATE_URL.

servers:
  backend:
    engine: vllm
    releases: [<< release >>]
    parrot: true
