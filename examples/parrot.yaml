# Tool calls and reasoning in each built-in family, read by llama.cpp's real parsers.
# Needs `llama-server` on the PATH. For vLLM, change the engine: its parser flags follow the format.
checks: [tools]
servers:
  hermes:
    engine: llama.cpp
    parrot: true
  qwen-xml:
    engine: llama.cpp
    parrot: {calls: qwen_xml}
  glm:
    engine: llama.cpp
    parrot: {calls: glm}
