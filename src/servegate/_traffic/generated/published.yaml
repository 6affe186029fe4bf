# The requests of OpenAI's and Anthropic's APIs, for a server that has no /openapi.json.
# `paths` gives each route's JSON Schema. An engine's profile may add fields and routes in this form.

shared:
- &string {type: string}
- &object {type: object}
- &string_or_null {type: [string, "null"]}
- &integer_or_null {type: [integer, "null"]}
- &number_or_null {type: [number, "null"]}
- &object_or_null {type: [object, "null"]}
- &off {type: [boolean, "null"], default: false}
- &effort {anyOf: [{enum: [none, minimal, low, medium, high]}, {type: "null"}]}
- &text {properties: {type: {const: text}, text: *string}, required: [text]}
- &texts {anyOf: [*string, {type: array, items: *text}]}
- &function
  properties: {name: *string, description: *string, parameters: *object, strict: *off}
  required: [name]
- &sampling
  model: *string
  temperature: {type: [number, "null"], minimum: 0, maximum: 2}
  top_p: *number_or_null
  stream: *off
  user: *string
- &choices
  <<: *sampling
  max_tokens: *integer_or_null
  n: {type: [integer, "null"], default: 1}
  seed: *integer_or_null
  stop: {anyOf: [*string_or_null, {type: array, items: *string}]}
  presence_penalty: {type: [number, "null"], default: 0}
  frequency_penalty: {type: [number, "null"], default: 0}
  logit_bias: *object_or_null
  stream_options: {type: [object, "null"], properties: {include_usage: {type: boolean}}}
- &chat
  <<: *choices
  messages:
    type: array
    items:
      anyOf:
      - properties: {role: {enum: [system, developer]}, content: *texts, name: *string}
        required: [content]
      - properties:
          role: {const: user}
          name: *string
          content:
            anyOf:
            - *string
            - type: array
              items:
                anyOf:
                - *text
                - properties:
                    type: {const: image_url}
                    image_url: {properties: {url: *string}, required: [url]}
                  required: [image_url]
        required: [content]
      - properties:
          role: {const: assistant}
          content: {anyOf: [*texts, {type: "null"}]}
          name: *string
          refusal: *string_or_null
          tool_calls:
            type: array
            items:
              properties:
                id: *string
                type: {const: function}
                function: {properties: {name: *string, arguments: *string}, required: [name, arguments]}
              required: [id, function]
        required: [content]
      - properties: {role: {const: tool}, content: *texts, tool_call_id: *string}
        required: [content, tool_call_id]
  max_completion_tokens: *integer_or_null
  logprobs: *off
  top_logprobs: *integer_or_null
  tools: {type: array, items: {properties: {type: {const: function}, function: *function}, required: [function]}}
  tool_choice:
    anyOf:
    - enum: [none, auto, required]
    - {properties: {type: {const: function}, function: *function}, required: [function]}
  parallel_tool_calls: {type: boolean}
  response_format:
    anyOf:
    - properties: {type: {enum: [text, json_object]}}
    - properties:
        type: {const: json_schema}
        json_schema: {properties: {name: *string, schema: *object, strict: *off}, required: [name, schema]}
      required: [json_schema]
  reasoning_effort: *effort
  metadata: *object_or_null
  store: *off
  service_tier: {enum: [auto, default]}
  prompt_cache_key: *string
- &blocks
  anyOf:
  - *string
  - type: array
    items:
      anyOf:
      - *text
      - properties: {type: {const: tool_use}, id: *string, name: *string, input: *object}
        required: [id, name, input]
      - properties: {type: {const: tool_result}, tool_use_id: *string, content: *texts, is_error: {type: boolean}}
        required: [tool_use_id]
      - properties: {type: {const: thinking}, thinking: *string, signature: *string}
        required: [thinking, signature]
- &counted
  model: *string
  system: *texts
  messages:
    type: array
    items: {properties: {role: {enum: [user, assistant]}, content: *blocks}, required: [content]}
  tools:
    type: array
    items: {properties: {name: *string, description: *string, input_schema: *object}, required: [name, input_schema]}
  tool_choice:
    anyOf:
    - properties: {type: {enum: [auto, any, none]}, disable_parallel_tool_use: {type: boolean}}
    - {properties: {type: {const: tool}, name: *string}, required: [name]}
  thinking:
    anyOf:
    - properties: {type: {enum: [disabled, adaptive]}}
    - {properties: {type: {const: enabled}, budget_tokens: {type: integer}}, required: [budget_tokens]}
  output_config: {properties: {effort: *effort, format: *object_or_null}}

paths:
  /v1/models: {}
  /v1/chat/completions: {properties: *chat}
  /v1/completions:
    properties:
      <<: *choices
      prompt: &inputs
        anyOf:
        - *string
        - {type: array, items: *string}
        - {type: array, items: {type: integer}}
        - {type: array, items: {type: array, items: {type: integer}}}
      echo: *off
      logprobs: *integer_or_null
      suffix: *string_or_null
      best_of: *integer_or_null
  /v1/responses:
    properties:
      <<: *sampling
      input:
        anyOf:
        - *string
        - type: array
          items:
            anyOf:
            - properties:
                type: {const: message}
                role: {enum: [user, assistant, system, developer]}
                content:
                  anyOf:
                  - *string
                  - {type: array, items: {properties: {type: {const: input_text}, text: *string}, required: [text]}}
              required: [content]
            - properties: {type: {const: function_call}, call_id: *string, name: *string, arguments: *string}
              required: [call_id, name, arguments]
            - properties: {type: {const: function_call_output}, call_id: *string, output: *string}
              required: [call_id, output]
      instructions: *string_or_null
      max_output_tokens: *integer_or_null
      max_tool_calls: *integer_or_null
      background: *off
      store: {type: [boolean, "null"]}
      include:
        type: [array, "null"]
        items: {enum: [message.output_text.logprobs, reasoning.encrypted_content]}
      top_logprobs: *integer_or_null
      metadata: *object_or_null
      previous_response_id: *string_or_null
      parallel_tool_calls: {type: [boolean, "null"]}
      reasoning: {type: [object, "null"], properties: {effort: *effort, summary: {enum: [auto]}}}
      text: {properties: {format: *object, verbosity: {enum: [low, high]}}}
      tools:
        type: array
        items:
          anyOf:
          - properties: {type: {const: function}, name: *string, description: *string_or_null, parameters: *object_or_null, strict: *off}
            required: [name, parameters]
          - {properties: {type: {const: custom}, name: *string}, required: [name]}
          - properties: {type: {const: web_search}}
      tool_choice:
        anyOf:
        - enum: [none, auto, required]
        - {properties: {type: {const: function}, name: *string}, required: [name]}
      truncation: {anyOf: [{enum: [auto, disabled]}, {type: "null"}]}
      prompt_cache_key: *string
  /v1/messages:
    properties:
      <<: *counted
      max_tokens: {type: integer}
      temperature: {type: number, minimum: 0, maximum: 1}
      top_p: {type: number}
      top_k: {type: integer}
      stream: {type: boolean, default: false}
      stop_sequences: {type: array, items: *string}
      metadata: *object
  /v1/messages/count_tokens: {properties: *counted}
  /v1/embeddings:
    properties:
      model: *string
      input: *inputs
      encoding_format: {enum: [float, base64], default: float}
      dimensions: {type: integer, minimum: 1}
      user: *string
