# What vLLM adds to the published requests, for a frontend that has no /openapi.json.

shared:
- &boolean {type: boolean}
- &integer {type: [integer, "null"]}
- &number {type: [number, "null"]}
- &tokens {type: [array, "null"], items: {type: integer}}
- &sampling
  top_k: *integer
  min_p: *number
  repetition_penalty: *number
  min_tokens: {type: integer}
  ignore_eos: *boolean
  stop_token_ids: *tokens
  allowed_token_ids: *tokens
  logprob_token_ids: *tokens
  bad_words: {type: array, items: {type: string}}
  include_stop_str_in_output: *boolean
  skip_special_tokens: *boolean
  add_special_tokens: *boolean
  truncate_prompt_tokens: *integer
  prompt_logprobs: *integer
  return_token_ids: *boolean
  return_tokens_as_token_ids: *boolean
  structured_outputs: {type: [object, "null"]}
  thinking_token_budget: *integer
  cache_salt: {type: [string, "null"]}
  request_id: {type: string}
- &rendering
  add_generation_prompt: *boolean
  continue_final_message: *boolean
  chat_template_kwargs: {type: [object, "null"]}

paths:
  /v1/chat/completions: {properties: {<<: [*sampling, *rendering], echo: *boolean, include_reasoning: *boolean}}
  /v1/completions: {properties: *sampling}
  /tokenize:
    anyOf:
    - properties: {prompt: {type: string}, add_special_tokens: *boolean, return_token_strs: *boolean}
    - properties: {<<: *rendering, messages: {type: array}, tools: {type: array}}
  /detokenize: {properties: {tokens: *tokens}}
