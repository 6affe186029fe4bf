# The values of generated requests. A typical one is what a client might send to any server. An
# awkward or a wrong one goes only to a server that may be hurt.
#
# Placeholders: $text is the scene's last turn, which holds the parrot's script. $word is a word of
# that script, $token that word's token, and $piece a text that spans two tokens. $image is a data URL,
# and $own a word that no other request has.

# These fields may make a server load or connect to something. They are only ever null or absent.
closed: >-
  model | .*(path|paths|dir|folder|host|port|addr|address|endpoint|socket|ipc|device|backend).*
  | .*(lora|adapter|bootstrap|logits?_processors?|transfer_params|encoder_|connector|tunnel).*
  | .*(webhook|callback|keep_alive|id_slot|plugin).* | (file|container|vector_store)(_ids?|name)?
# A string in these is read as a URL or a path. It is always a data URL.
inline: >-
  .*(url|urls|uri|href|link|location) | (image|video|audio|file|media)(s|_data)? | source
# Any value of these is costly, or leaves the usual paths, so it counts as awkward.
risky: >-
  .*(beam|best_of|prompt_logprobs|embeds|xargs|hidden_states|routed|dp_rank|priority).*
  | chat_template | custom_.* | session.* | .*(grammar|ebnf|structural_tag|watermark).* | _.*

# A large value of these may keep a server busy for minutes.
sizes: n | best_of | n_cmpl | .*(beam_width|max_\w*tokens|n_predict|num_predict)

wrong: [x, 1, [], {}, true]
# For the fields that a change is about.
extreme: [1.0e+4, -1.0e+4, 9223372036854775808, NaN, Infinity]
# The objects that have no schema get the keys that a change looks up, each with these values.
free_objects: [/chat_template_kwargs, /mm_processor_kwargs, /vllm_xargs, /read_kwargs,
               /media_io_kwargs/image, /media_io_kwargs/video, /media_io_kwargs/audio]
free_values: [true, false, null, 0, -1, 1, x]
# These choose among an engine's registered classes, and get the names that a change has.
selectors: [/media_io_kwargs/video/video_backend, /media_io_kwargs/audio/audio_backend]
# Further edits for a diff, by a pattern for the scene's name. They count as awkward. A scene's medium
# is the second part of its first turn, and $part is such a part with another medium. The arrays have
# the sizes that the parrots' encoders give.
edits:
  (?!batch).*\.(image|video|audio):
  - {+/messages/0/content/2: $part}
  - {+/messages/0/content/2: $part_with_id}
  - {+/messages/0/content/1: $part_with_id}
  - {+/messages/0: {role: user, content: [$part]}}
  - {+/messages/0: {role: system, content: [$part]}}
  - {+/messages/0: {role: tool, tool_call_id: a, content: [$part]}}
  - {+/messages/99: {role: assistant, content: [$part]}}
  - {+/messages/0/content/0: {type: text, text: <|image_pad|><|video_pad|><|AUDIO|>}}
  - {+/messages/0/content/2: {type: text, text: <|vision_start|><|image_pad|><|vision_end|>}}
  - {+/messages/0/content/2: {type: text, text: <|vision_start|><|video_pad|><|vision_end|>}}
  - {+/messages/0/content/2: {type: text, text: <|audio_bos|><|AUDIO|><|audio_eos|>}}
  - {/chat_template: a}
  - {/max_tokens: 70000}
  - {/truncate_prompt_tokens: 8}
  - {/n: 2}
  - {/cache_salt: a}
  - {/prompt_logprobs: 1}
  (?!batch).*\.image:
  - {/media_io_kwargs/image/rgba_background_color: [0, 0, 256]}
  - {/media_io_kwargs/image/image_mode: L}
  - {/mm_processor_kwargs/max_pixels: 0}
  - {/mm_processor_kwargs/do_resize: false}
  - {+/messages/0/content/1: {type: image_url, image_url: null, uuid: $own}}
  - /messages/0/content/1: &image
      {type: image_embeds, image_embeds: {image_embeds: $ones.4.256, image_grid_thw: $integers.1.4.4}}
  - {/messages/0/content/1: *image, +/messages/0/content/2: *image}
  - {+/messages/0/content/2: *image}
  - /messages/0/content/1: &too_few
      {type: image_embeds, image_embeds: {image_embeds: $ones.2.256, image_grid_thw: $integers.1.4.4}}
  - /messages/0/content/1: *too_few
    +/messages/0/content/2:
      {type: image_embeds, image_embeds: {image_embeds: $ones.6.256, image_grid_thw: $integers.1.4.4}}
  - /messages/0/content/1: {type: image_embeds, image_embeds: {image_grid_thw: $integers.1.4.4}}
  (?!batch).*\.video:
  - {/media_io_kwargs/video/num_frames: 0}
  - {/media_io_kwargs/video/num_frames: 1}
  - {/media_io_kwargs/video/num_frames: -1}
  - {/media_io_kwargs/video/fps: 0}
  - {/media_io_kwargs/video/fps: 0.01}
  - {/media_io_kwargs/video/fps: 1000}
  - {/media_io_kwargs/video/frame_recovery: true}
  - {/mm_processor_kwargs/do_sample_frames: true}
  - {+/messages/0/content/2: {type: image_url, image_url: {url: $data.png}}}
  - {+/messages/0/content/1: {type: image_url, image_url: {url: $data.png}, uuid: $own}}
  (?!batch).*\.audio:
  - {/mm_processor_kwargs/sampling_rate: 8000}
  - {/messages/0/content/1: &sound {type: audio_embeds, audio_embeds: $ones.3.128}}
  - {/messages/0/content/1: *sound, +/messages/0/content/2: {type: audio_embeds, audio_embeds: $ones.2.128}}
  - {+/messages/0/content/2: *sound}
  # The last turn is echoed only if the answer goes on with it.
  (chat|batch)\..*:
  - {/echo: true, /add_generation_prompt: false}
  # Each construct of a pattern, a grammar and a schema, which an engine checks and translates.
  chat\.text:
  - {/structured_outputs: {regex: '^One$'}}
  - {/structured_outputs: {regex: 'a?^One'}}
  - {/structured_outputs: {regex: '(a|)\bOne'}}
  - {/structured_outputs: {regex: '[^a]\w*?'}}
  - {/structured_outputs: {regex: '(?i)one F'}}
  - {/structured_outputs: {regex: '(?P<a>O)(?P=a)'}}
  - {/structured_outputs: {regex: 'One(?! fox)'}}
  - {/structured_outputs: {regex: 'O{2,}n{0}e++'}}
  - {/structured_outputs: {regex: '\d{2}\.\s\S'}}
  - {/structured_outputs: {regex: 'é|🦜|\u00e9'}}
  - {/structured_outputs: {regex: '[\x00-\x1f\]-]'}}
  - {/structured_outputs: {regex: '()|One'}}
  - {/structured_outputs: {grammar: 'root ::= a+ "#" # a'}}
  - {/structured_outputs: {grammar: "root ::= a\na ::= [^a-z] | \"\\\"\""}}
  - {/structured_outputs: {grammar: 'root ::= "One"{1,2} root?'}}
  - {/structured_outputs: {grammar: 'root ::= ""'}}
  - {/structured_outputs: {grammar: "?start: A \"'\"\nA: /O\\w+/"}}
  - {/structured_outputs: {grammar: "start: a\n  | \"//\" // b\na: 'One'"}}
  - {/structured_outputs: {json: {type: integer, multipleOf: 3, exclusiveMinimum: 4}}}
  - {/structured_outputs: {json: {type: [number, "null"], minimum: 2, maximum: 1}}}
  - {/structured_outputs: {json: {type: string, format: date}}}
  - {/structured_outputs: {json: {type: string, format: a, minLength: 2}}}
  - {/structured_outputs: {json: {type: array, prefixItems: [{const: é}], minItems: 2, uniqueItems: true}}}
  - {/structured_outputs: {json: {type: array, contains: {const: 1}}}}
  - {/structured_outputs: {json: {type: object, patternProperties: {^a: {}}, minProperties: 1}}}
  - {/structured_outputs: {json: {type: object, propertyNames: {pattern: ^a}}}}
  - {/structured_outputs: {json: {type: object, properties: {pattern: {const: 1}, format: {}}, required: [pattern, gone]}}}
  - {/structured_outputs: {json: {allOf: [{type: string}, {not: {const: a}}]}}}
  - {/structured_outputs: {json: {oneOf: [{enum: [1, [], null]}, {$ref: "#"}]}}}
  - {/structured_outputs: {json: {if: {type: string}, then: {maxLength: 1}}}}
  # Tokens 200 and 201 are each a part of a character, and so decode alike.
  derender_chat\.text:
  - /generate_response/choices/0: &with_logprobs
      index: 0
      token_ids: [$token, 200]
      logprobs:
        content:
        - {token_id: $token, logprob: -0.1, rank: 1, top_logprobs: [{token_id: $token, logprob: -0.1, rank: 1}]}
        - token_id: 200
          logprob: -1
          rank: 1
          top_logprobs: [{token_id: 200, logprob: -1, rank: 1}, {token_id: 201, logprob: -2, rank: 2}]
    /chat_request/logprobs: true
    /chat_request/top_logprobs: 2
  derender_chat_stream\.text:
  - {/generate_chunk/choices/0: *with_logprobs, /chat_request/logprobs: true, /chat_request/top_logprobs: 2}
  derender_completion\.text:
  - {/generate_responses/0/choices/0: *with_logprobs, /completion_request/logprobs: 2}
  derender_completion_stream\.text:
  - {/generate_chunk/choices/0: *with_logprobs, /completion_request/logprobs: 2}

types:
  boolean: {typical: [true, false]}
  integer: {typical: [1, 2], awkward: [0, -1, 70000]}
  number: {typical: [0.5], awkward: [0, -1, 3]}
  string: {typical: [a], awkward: ["", " é 日本 🦜\n\"<|im_end|>"]}
  object: {awkward: [{a: null}]}
  array: {awkward: [[null]]}

# By the field's name. A value is used where its type fits the schema. The first `core` typical ones
# (2) and the first awkward one go into every run. `smallest` fills a required field of a new object,
# and `items` are inserted into a list. With `only`, it gets no awkward or wrong value.
names:
  max_(completion_|output_|new_)?tokens|n_predict|num_predict:
    {typical: [1, 3], awkward: [0, -1, 70000]}
  min_(new_)?tokens: {typical: [8, 2], awkward: [-1, 40]}
  n|best_of|n_cmpl: {typical: [2], awkward: [0, -1]}
  temperature: {typical: [0.5], awkward: [-1, 1.0e-9, 2.5]}
  top_p|min_p|typical_p: {typical: [0.5, 1], awkward: [0, -1, 2]}
  top_k: {typical: [2], awkward: [0, -1, -2, 70000]}
  (presence|frequency|length)_penalty: {typical: [0.5], awkward: [3, -2]}
  (repetition|repeat)_penalty: {typical: [1.1], awkward: [0, -1]}
  (sampling_)?seed: {typical: [7], awkward: [-1, 0, 9223372036854775807, 18446744073709551615]}
  (top_|prompt_)?logprobs|top_logprobs_num|n_probs: {typical: [2, 0], awkward: [-1, 21]}
  truncate_prompt_tokens: {typical: [386, 4000], awkward: [-1, 0, 1, 70000]}
  (max_)?thinking_(token_budget|tokens)|budget_tokens:
    {typical: [2, 1024], awkward: [0, -1], smallest: [1024]}
  stream_interval: {typical: [3], awkward: [0]}
  stop|stop_sequences|stop_regex|bad_words:
    typical: [[$word], $word, [$piece], [zzz, $piece, $word], [</tool_call>], [</think>], ["\n"], [é]]
    awkward: [[""], "", [" "], [a, b, c, d, e], [<|im_end|>]]
  (stop|allowed|logprob|label)_token_ids|token_ids_logprob:
    {typical: [[$token], [2], [$token, $token, 300]], awkward: [[70000], [-1]], smallest: [[$token]]}
  tokens|input_ids|token_ids:
    {typical: [[$token, 300], [200, 201]], awkward: [[70000], [-1]], smallest: [[$token]]}
  logit_bias:
    typical: [{$token: -100}, {$token: 100}, {"300": 0.5}]
    awkward: [{"70000": 1}, {"-1": 1}, {x: 1}, {$token: 1000}]
  prompt:
    typical: [[$text, $text], [300, $token], [[300], [$token, 301]], [$text]]
    awkward: ["", [""], [[]], [70000], [-1]]
  text|thinking|arguments|output|refusal:
    typical: [" a\n", '{"text": "b"}', "<think>a</think>b", {verbosity: low},
              {type: enabled, budget_tokens: 1024}, {type: disabled}]
    core: 1
    smallest: ["{}"]
  content:
    typical:
    - [{type: text, text: a}, {type: text, text: $text}]
    - [{type: input_text, text: a}, {type: input_text, text: $text}]
    - [{type: text, text: ""}]
    - [{type: output_text, text: a, annotations: []}, {type: output_text, text: b, annotations: []}]
    - "<think>a</think>\n\nb"
    core: 1
    smallest: [a]
    items:
    - {type: text, text: b, cache_control: {type: ephemeral}}
    - {type: thinking, thinking: a, signature: a}
    - {type: redacted_thinking, data: a}
    - {type: tool_use, id: b, name: note, input: {}}
    - {type: tool_result, tool_use_id: call00001, content: [{type: text, text: a}, {type: text, text: b}]}
    - {type: tool_result, tool_use_id: call00001, content: a, is_error: true}
    - {type: tool_result, tool_use_id: call00001, content: [{type: tool_reference, tool_name: note}]}
    - {type: image, source: {type: url, url: $image}}
  system|instructions:
    typical:
    - Be brief.
    - [{type: text, text: a}, {type: text, text: b, cache_control: {type: ephemeral}}]
    - [{type: text, text: "x-anthropic-billing-header: a"}, {type: text, text: b}]
  messages:
    core: 0
    items:
    - {role: assistant, content: ""}
    - {role: assistant, content: a, reasoning: b}
    - {role: assistant, content: a, reasoning_content: b}
    - {role: assistant, content: [{type: text, text: a}]}
    - {role: system, content: [{type: text, text: a}, {type: text, text: b}]}
  input:
    typical: [$text]
    items:
    - {type: message, role: assistant, content: []}
    - {role: assistant, content: ""}
    - {type: message, role: assistant, id: a, status: completed, content: [{type: refusal, refusal: a}]}
    - {type: message, role: assistant, content: [{type: output_text, text: a}, {type: output_text, text: b}]}
    - {type: reasoning, id: a, summary: [], content: [{type: reasoning_text, text: a}]}
    - {type: reasoning, summary: [{type: summary_text, text: a}, {type: summary_text, text: b}]}
    - {type: function_call, call_id: b, name: note, arguments: ""}
    - {type: function_call_output, call_id: call00001, output: [{type: input_text, text: a}]}
  prompt_embeds: {awkward: [$base64.no_image, $base64.array]}
  # A server keeps a medium under it, so a shared one would make replies depend on their order.
  uuid: {typical: [$own], only: true}
  name: {typical: [note], awkward: [gone, a b.c], smallest: [note]}
  (tool_)?call_id|tool_use_id: {smallest: [call00001]}
  tools:
    typical:
    - [{type: function, function: {name: note}}]
    - [{type: function, name: note}]
    - [{name: note, input_schema: {type: object}}]
    core: 0
    items:
    - {type: namespace, name: a, description: a, tools: [{type: function, name: swap}]}
    - {type: web_search_20250305, name: web_search}
  tool_choice:
    typical:
    - {type: function, function: {name: note}}
    - {type: function, name: note}
    - {type: tool, name: note}
    - {type: auto, disable_parallel_tool_use: true}
    core: 0
  schema|json|json_schema|parameters|input_schema:
    typical:
    - {type: object, properties: {text: {type: string}}, required: [text]}
    - {type: object, properties: {text: {$ref: "#/$defs/a"}}, $defs: {a: {type: [string, "null"]}}}
    - {type: object, properties: {text: {anyOf: [{type: integer}, {enum: [a fox]}]}}}
    - {type: object, properties: {text: {type: string, pattern: "^a", maxLength: 3}}}
    - '{"type": "object"}'
    core: 1
    awkward: [{type: nothing}, {$ref: "#/gone"}, {properties: {text: true}}, {enum: []}, "{"]
    smallest: [{type: object}]
  response_format|format:
    typical:
    - {type: json_object}
    - {type: text}
    - {type: json_schema, json_schema: {name: a, schema: {type: object}}}
    - {type: json_schema, name: a, schema: {type: object}}
  structured_outputs:
    typical: [{choice: [One fox, Two]}, {regex: "One.*"}, {json: {type: object}}, {json_object: true}]
    awkward: [{choice: []}, {regex: (}, {grammar: a}, {json: ""}, {regex: a, json_object: true}]
  regex|whitespace_pattern: {typical: ["One.*"], awkward: [(, "", "(?<=a)b", "\0"]}
  choice: {typical: [[One fox, Two]], awkward: [[""], ["a\"\\\n"]]}
  grammar|ebnf: {typical: ['root ::= "One fox"', 'start: "One fox"'], awkward: [a, "root ::= gone"]}
  chat_template: {typical: ["{{ messages[-1].content }}"], awkward: ["{{ 1 +"], core: 1}
  chat_template_kwargs:
    typical: [{enable_thinking: true}, {enable_thinking: false}, {thinking: true}, {a: 1}]
    awkward: [{enable_thinking: null}, {tokenize: false}, {messages: []}, {add_generation_prompt: false}]
  stream_options:
    typical: [{include_usage: true}, {include_usage: true, continuous_usage_stats: true}]
  reasoning: {typical: [{effort: low}, {effort: none}, {summary: auto}, b]}
  output_config: {typical: [{effort: low}, {format: {type: json_schema, schema: {type: object}}}]}
  metadata|custom_labels|.*xargs: {typical: [{a: b}], core: 1}
  documents: {typical: [[{title: a, text: b}]], core: 1}
  repetition_detection: {typical: [{max_pattern_size: 2, min_pattern_size: 1, min_count: 2}]}

# Small domains that are crossed in full: on these scenes of each route that has them, with those of
# the fields that its schema has. Each field is also left out. `core` ones go into every run, and
# `odd` ones count as awkward.
crossings:
- scenes: [json, call]
  core: true
  one_of: {allowed_token_ids: [[2]], min_tokens: [24], logit_bias: [{$token: -100}], stop: [[$word]]}
- scenes: [text]
  fields:
    stream: [true]
    stream_options: [{include_usage: true, continuous_usage_stats: true}]
    n: [2]
    echo: [true]
    logprobs: [true, 1]
    return_token_ids: [true]
    max_tokens: [1]
- scenes: [text]
  odd: true
  fields: {stream: [true], n: [2], echo: [true], logprobs: [true, 1], prompt_logprobs: [1], max_tokens: [0]}
- scenes: [text]
  fields:
    stream: [true]
    stop: [[$piece], [é]]
    stop_sequences: [[$piece], [é]]
    stop_token_ids: [[$token]]
    include_stop_str_in_output: [true]
    min_tokens: [3]
    logprobs: [true, 1]
- scenes: [text]
  fields:
    stream: [true]
    logprobs: [true, 0]
    top_logprobs: [0, 2]
    include: [[message.output_text.logprobs]]
    logprob_token_ids: [[$token]]
    return_tokens_as_token_ids: [true]
- scenes: [call, calls, reasoning_call, history]
  fields:
    stream: [true]
    parallel_tool_calls: [false]
    tool_choice:
    - none
    - required
    - {type: function, function: {name: note}}
    - {type: function, name: note}
    - {type: any}
    - {type: none}
    - {type: tool, name: note}
    - {type: auto, disable_parallel_tool_use: true}
- scenes: [call, reasoning_call]
  fields:
    stream: [true]
    tool_choice: [required, {type: function, function: {name: note}}, {type: function, name: note}]
    max_tokens: [3, 12]
    max_output_tokens: [3, 12]
- scenes: [reasoning, reasoning_call]
  fields:
    stream: [true]
    include_reasoning: [false]
    logprobs: [true]
    include: [[message.output_text.logprobs]]
    return_token_ids: [true]
    thinking_token_budget: [1]
- scenes: [text, history]
  fields:
    add_generation_prompt: [false]
    continue_final_message: [true]
    echo: [true]
    +/messages/99: [{role: assistant, content: a}]
- scenes: [dice]
  one_of: {top_k: [2], top_p: [0.6], min_p: [0.5], n: [2], seed: [0], presence_penalty: [1]}
