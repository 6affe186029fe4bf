# What llama-server's README adds to the published requests. It has no /openapi.json.

shared:
- &boolean {type: boolean}
- &integer {type: integer}
- &number {type: number}
- &sampling
  top_k: *integer
  min_p: *number
  typical_p: *number
  repeat_penalty: *number
  n_predict: *integer
  n_probs: *integer
  n_keep: *integer
  ignore_eos: *boolean
  cache_prompt: *boolean
  return_tokens: *boolean
  post_sampling_probs: *boolean
  timings_per_token: *boolean
  grammar: {type: string}
  json_schema: {type: object}
- &thinking
  chat_template_kwargs: {type: object}
  reasoning_format: {enum: [none, auto, deepseek]}

paths:
  /v1/chat/completions: {properties: {<<: [*sampling, *thinking], parse_tool_calls: *boolean}}
  /v1/completions: {properties: *sampling}
  /v1/responses: {properties: *thinking}
  /v1/messages: {properties: *thinking}
  /completion:
    properties:
      <<: *sampling
      prompt: {anyOf: [{type: string}, {type: array}]}
      stream: *boolean
      stop: {type: array, items: {type: string}}
      n_cmpl: *integer
      logit_bias: {type: object}
  /apply-template: {properties: {<<: *thinking, messages: {type: array}, add_generation_prompt: *boolean}}
  /tokenize:
    properties: {content: {type: string}, add_special: *boolean, parse_special: *boolean, with_pieces: *boolean}
  /detokenize: {properties: {tokens: {type: array, items: *integer}}}
