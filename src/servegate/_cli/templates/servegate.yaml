# The plan of `servegate run` and `servegate diff`. Check it without starting anything:
#   servegate run --check-only
# `servegate schema` prints its JSON Schema, for completion in an editor.
<% set parrot_alone = starter.parrot == "alone" or kind == "engine" %>
<% set services = repository.services if kind == "deployment" else [] %>
<% set has_parrot = parrot_alone or (starter.parrot == "beside" and kind != "client") %>
<% set senses = starter.vision_model and has_parrot and not (parrot_alone or needs_gpu) %>
<% macro releases() %>
  <% if repository.pinned_in %>
    releases: << ("./" ~ repository.pinned_in)|string >>  # whichever release that file pins
  <% elif excluded_by %>
    # FILL_IN: a release of << engine >> that your requirement "<< excluded_by >>" allows.
    releases: [FILL_IN]
  <% else %>
    releases: [<< release >>]          # or the path of a file that lists them, or pins an image
  <% endif %>
  <% if needs_gpu %>
    gpus: ["0"]
  <% endif %>
  <% if kind == "engine" %>
    source: {package: << engine >>, tree: .}  # this checkout's Python code, in that release's environment
  <% endif %>
  <% if kind == "plugin" %>
    source:
      packages: [<< "." if repository.folder == "." else ("./" ~ repository.folder)|string >>]             # this plugin, built from each tree and installed with the engine
    <% if starter.plugin_failure_log and repository.groups %>
    log: {must_not: [<< starter.plugin_failure_log >>]}  # the engine would go on without it, and pass
    <% elif not repository.groups %>
    # FILL_IN: the variables that switch your plugin on, or `args` with its flags. It has no entry
    # point, so installing it does not load it.
    env: {FILL_IN: "1"}
    <% endif %>
  <% endif %>
<% endmacro %>

servers:
<% if kind in ("server", "gateway") %>
  << kind >>:
  <% if command %>
    command: << command|string >>
  <% elif kind == "gateway" %>
    # FILL_IN: the command that builds your gateway and runs it in the foreground on 127.0.0.1:{port},
    # forwarding to $SERVEGATE_URL, which serves the model $SERVEGATE_MODEL. For example:
    # << toolchain.start >> --upstream "$SERVEGATE_URL"
    command: FILL_IN
  <% else %>
    # FILL_IN: the command that builds your server and runs it in the foreground on 127.0.0.1:{port},
    # with a model that is small enough for a CPU. For example:
    # << toolchain.start >> --model HuggingFaceTB/SmolLM2-135M-Instruct
    command: FILL_IN
  <% endif %>
    start_timeout: 1800         # enough for a command that builds first
    # build: make               # or build in a step of its own, in each side's copy of the repository
  <% if kind == "gateway" %>
    # The engine behind it serves the parrot, a tiny constructed model that says any script, so each
    # reply has one right answer. Its metrics are read there, and its own known defects are excused.
    parrot: true
    backend: {engine: vllm, release: << release >>}
  <% else %>
    modalities: [text]          # also image, video, audio, transcription, embedding
  <% endif %>
<% elif services %>
  # The parrot is a tiny constructed model that says any script, so that each reply has one right
  # answer. It is built to fit the deployment: its parsers, context, adapters, draft and shards.
  <% for service in services %>
  << server_names[loop.index0] >>:
    engine: << service.engine >>
    parrot: true
    <% if service.name %>
    deployment: {file: << ("./" ~ service.file)|string >>, service: << service.name|string >>}
    <% else %>
    deployment: << ("./" ~ service.file)|string >>  # its flags and variables, as they are in each commit
    <% endif %>
    <% if service.engine == engine and not service.is_pinned %>
<< releases() ->>
    <% endif %>
  <% endfor %>
<% else %>
  <% if senses %>
  # Parrots are tiny constructed models, so that each reply has one right answer. These three say what
  # their media holds. For the arithmetic of a real encoder, add a server with a trained model, such as
  # << starter.vision_model >>.
    <% for name, kinds in (("vlm", "text, image, video"), ("audio", "audio"), ("speech", "transcription")) %>
  << name >>:
    engine: << engine >>
    parrot: true
    modalities: [<< kinds >>]
    checks: [basic, media, generated]
<< releases() >>
    <% endfor %>
  <% elif starter.vision_model and not parrot_alone %>
  vlm:
    engine: << engine >>                # or transformers, llama.cpp, sglang, tgi
    model: << starter.vision_model >>  # small enough for a plain CPU runner
    modalities: [text, image]   # also video, audio, transcription; a case runs where it can
    args: [--dtype, float32]    # passed to the engine
<< releases() >>
  <% elif not parrot_alone %>
  llm:
    engine: << engine >>
    model: HuggingFaceTB/SmolLM2-135M-Instruct
<< releases() >>
  <% endif %>
  <% if has_parrot %>
  # A tiny constructed model that says any script, so that tool calls, reasoning and sampling are
  # judged exactly. It needs no cases. With `model`, it has that model's tokenizer and chat template.
  parrot:
    engine: << engine >>
    parrot: true
<< releases() ->>
  <% endif %>
  <% if kind not in ("engine", "plugin") %>
  <% if has_parrot %>

  <% endif %>
  # The engine is its maker's own build. `source` on a server names another:
  #   source: {wheel: "dist/*.whl"}
  <% if rebuild %>
  #   source: {package: << rebuild.name >>}  # a third party's rebuild, for releases up to << rebuild.last_release >>
  <% endif %>
  <% endif %>
<% endif %>

checks: all                     # or groups and single checks: see `servegate checks`
<% if kind != "gateway" and not (parrot_alone or services) %>

cases:
  <% if senses and kind != "server" %>
    <% for name in ("chat", "images", "video", "mixed", "mixed_frames", "shared_image_prefix", "shared_mixed_prefix", "audio") %>
  - {name: << name >>, rate: null}
    <% endfor %>
  <% else %>
  <% if kind != "server" %>
  - text
  <% endif %>
  - chat
  <% if kind != "server" and starter.vision_model %>
  - images
  - shared_image_prefix
  <% endif %>
  <% endif %>
  # A case of your own:
  # - {name: long_prompts, input_tokens: 1024, output_tokens: 16, requests: 8, concurrency: 2}

# A trained model's accuracy, to hold against the base or a baseline:
# suites: [visual]
<% endif %>
