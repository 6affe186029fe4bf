# The only routes that generated requests call. None of them reconfigures a server.
#
# Each API that generates text is a route already. These others are called if the server's schema, the
# published one or the engine's profile has one of their `paths`.
#
#   like      the API whose scenes the route takes
#   scenes    which of those; `text` unless given
#   keep      the fields of the scene that stay; or else
#   body      the route's own body, in which $text is that scene's last turn, $request its whole body,
#             $turns its messages, $tokens the ids of its script, and $prompt_tokens those of a
#             completion's prompt. A prompt with no script gets an answer that only its budget ends.
#   counts    where its reply has the number of the prompt's tokens, which `like` must agree with
#   after     the scene that is sent first, and whose id is $id
#   get       whether it takes no body

count_tokens:
  paths: [/v1/messages/count_tokens]
  like: messages
  scenes: [text, history, reasoning, image]
  keep: [model, system, messages, tools, chat_template_kwargs]
  counts: input_tokens
input_tokens:
  paths: [/v1/responses/input_tokens]
  like: responses
  scenes: [text, history, image]
  keep: [model, input, tools]
  counts: input_tokens
tokenize_chat:
  paths: [/tokenize, /v1/tokenize]
  like: chat
  scenes: [text, history, reasoning, image, video, audio]
  keep: [model, messages, tools, chat_template_kwargs]
  counts: count
tokenize:
  {paths: [/tokenize, /v1/tokenize], like: completion, keep: [model, prompt], counts: count}
tokenize_content: {paths: [/tokenize], like: completion, body: {content: $text}}
detokenize:
  {paths: [/detokenize, /v1/detokenize], like: completion, body: {model: $model, tokens: [$token]}}
apply_template:
  {paths: [/apply-template], like: chat, scenes: [text, history], keep: [messages, tools]}
render_chat: {paths: [/v1/chat/completions/render], like: chat, scenes: [text, history, call, image, video, audio]}
render_completion: {paths: [/v1/completions/render], like: completion}
invocations: {paths: [/invocations], like: chat, scenes: [text, call]}
batch:
  paths: [/v1/chat/completions/batch]
  like: chat
  scenes: [text, reasoning, image, audio]
  body:
    model: $model
    messages: [$turns, [{role: system, content: a}, {role: user, content: $text}]]
    max_tokens: 12
    temperature: 0
generate:
  paths: [/generate]
  like: completion
  body: {text: $text, sampling_params: {max_new_tokens: 12, temperature: 0}}
generate_tokens:
  paths: [/inference/v1/generate]
  like: completion
  body: {token_ids: $prompt_tokens, sampling_params: {max_tokens: 12, temperature: 0}}
native_completion:
  {paths: [/completion], like: completion, body: {prompt: $text, n_predict: 12, temperature: 0}}
ollama_chat:
  paths: [/api/chat]
  like: chat
  body:
    model: $model
    messages: [{role: user, content: $text}]
    stream: false
    options: {num_predict: 12, temperature: 0}
scoring:
  paths: [/generative_scoring, /v1/score]
  like: completion
  body: {model: $model, query: $text, items: [a, b], label_token_ids: [$token, 300]}
separate_reasoning:
  {paths: [/separate_reasoning], like: completion, body: {text: <think>a</think>b, reasoning_parser: qwen3}}
models: {paths: [/v1/models], like: completion, get: true}
stored_response:
  {paths: ["/v1/responses/{response_id}"], like: responses, after: responses.text, get: true}
cancel_response:
  {paths: ["/v1/responses/{response_id}/cancel"], like: responses, after: responses.text, body: {}}
next_response:
  paths: [/v1/responses]
  like: responses
  after: responses.text
  body: {model: $model, input: $text, previous_response_id: $id, max_output_tokens: 12, temperature: 0}
render_messages: {paths: [/v1/messages/render], like: messages, scenes: [text, history]}
render_response: {paths: [/v1/responses/render], like: responses, scenes: [text, history]}
derender_chat:
  paths: [/v1/chat/completions/derender]
  like: chat
  scenes: [text, call, reasoning, reasoning_call]
  body:
    generate_response: &generated
      request_id: a
      choices: [{index: 0, finish_reason: stop, token_ids: $tokens}]
      usage: {prompt_tokens: 2, completion_tokens: 9, total_tokens: 11, prompt_tokens_details: {cached_tokens: 1}}
    chat_request: $request
derender_chat_stream:
  paths: [/v1/chat/completions/derender]
  like: chat
  scenes: [text, call, reasoning]
  body: {generate_chunk: *generated, stream: true, prompt_token_ids: [300, 301], chat_request: $request}
derender_completion:
  paths: [/v1/completions/derender]
  like: completion
  body: {generate_responses: [*generated], completion_request: $request}
derender_completion_stream:
  paths: [/v1/completions/derender]
  like: completion
  body: {generate_chunk: *generated, stream: true, completion_request: $request}
# No request has this id.
abort: {paths: [/inference/v1/abort_requests], like: completion, body: {request_ids: [nobody]}}
decisions:
  paths: [/v1/decisions]
  like: chat
  body:
    model: $model
    input: A fox.
    questions:
    - {type: predicate, instructions: Red or not}
    - {type: choice, name: a, instructions: Pick one, choices: [{value: fox}, {value: dog}]}
    - {type: score, instructions: How red, levels: [{label: pale}, {label: deep}]}
structured_decisions:
  paths: [/v1/systemone]
  like: chat
  body: {state: A fox., questions: {a: {type: choice, instructions: Pick one, criteria: {fox: a, dog: b}}}}
translation: {paths: [/v1/audio/translations], like: transcription}
tokenizer_info: {paths: [/tokenizer_info], like: completion, get: true}

# For a parrot that pools, `like` is its modality.
embed_chat:
  paths: [/v1/embeddings]
  like: embedding
  body: {model: $model, messages: [{role: user, content: $text}]}
embed_texts: {paths: [/v2/embed], like: embedding, body: {model: $model, texts: [$text, a fox]}}
pool_embedding: {paths: [/pooling], like: embedding, body: {model: $model, input: $text, task: embed}}
score_embeddings:
  {paths: [/v1/score], like: embedding, body: {model: $model, text_1: a fox, text_2: [$text, red]}}
rerank_embeddings:
  {paths: [/v1/rerank], like: embedding, body: {model: $model, query: a fox, documents: [$text, red]}}
tokenize_input: {paths: [/tokenize], like: embedding, body: {model: $model, prompt: $text}}
classify_chat:
  paths: [/classify]
  like: classification
  body: {model: $model, messages: [{role: user, content: $text}]}
pool_classes:
  {paths: [/pooling], like: classification, body: {model: $model, input: $text, task: classify}}
score_pairs:
  {paths: [/v1/score], like: rerank, body: {model: $model, text_1: a fox, text_2: [$text, red]}}
rerank_v2: {paths: [/v2/rerank], like: rerank}
rerank_invocations: {paths: [/invocations], like: rerank}
