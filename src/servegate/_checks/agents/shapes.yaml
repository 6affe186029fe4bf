# The shapes of request that agent clients send, by API and name. The name goes into codes.
#
#   clients      who sends it, and so cannot work with a server that gets it wrong
#   may_refuse   whether a 4xx is a right answer too
#   after        the shape that is sent first, and whose id is $id
#   as_chat      its conversation as chat messages, where it has another form. The prompt may be no longer
#   keywords     of a tool's argument. Each is sent in turn, and must add to the prompt
#
# In a text, each mark stands for words of its own:
#   $1, $2, ...  must reach the prompt once, in this order
#   $any1, ...   must reach it once, anywhere
#   $may1, ...   may reach it once
#   $no1, ...    must not reach it
#   $end         is where the parrot is aimed from. It ends the last text

_keywords: &keywords
  description: {type: string, description: Says where.}
  pattern: {type: string, pattern: "[a-z]+"}
  anchored_pattern: {type: string, pattern: "^[a-z]+$"}
  format: {type: string, format: uri}
  lengths: {type: string, minLength: 1, maxLength: 80}
  enum: {type: string, enum: [near, far]}
  const: {type: string, const: near}
  default: {type: string, default: near}
  title: {type: string, title: Place}
  minimum: {type: integer, minimum: 1}
  maximum: {type: integer, maximum: 9007199254740991}
  exclusive_minimum: {type: integer, exclusiveMinimum: 0}
  items: {type: array, items: {type: string}, minItems: 1, maxItems: 4}
  any_of: {type: object, properties: {at: {anyOf: [{type: string}, {type: "null"}]}}}
  free_keys: {type: object, additionalProperties: {type: string}, propertyNames: {type: string}}

chat:
  developer:
    clients: [clients that write for OpenAI's reasoning models]
    body: {messages: [{role: developer, content: $1}, {role: user, content: $2$end}]}
  two_system_turns:
    clients: [clients that add a system turn of their own]
    body:
      messages: [{role: system, content: $1}, {role: system, content: $2}, {role: user, content: $3$end}]
  late_system:
    clients: [clients that add a system turn of their own]
    body:
      messages: &late_system
      - {role: user, content: $1}
      - {role: assistant, content: $2}
      - {role: system, content: $any1}
      - {role: user, content: $3$end}
  text_parts:
    clients: [clients that mark text for the cache]
    body:
      messages:
      - {role: system, content: [{type: text, text: $1, cache_control: {type: ephemeral}}]}
      - {role: user, content: [{type: text, text: $2}, {type: text, text: $3$end}]}
  reasoning_content:
    clients: [OpenCode]
    body:
      messages: &reasoning_and_call
      - {role: user, content: $1}
      - role: assistant
        content: ""
        reasoning_content: $2
        tool_calls: [&call {id: call00001, type: function, function: {name: note, arguments: '{"text": "$3"}'}}]
      - {role: tool, tool_call_id: call00001, content: $4$end}
      tools: &chat_tools
      - {type: function, function: {name: note, parameters: &schema {type: object, properties: {text: {type: string}}}}}
  parallel_results:
    clients: [OpenCode, the OpenAI Agents SDK]
    body:
      messages: &two_calls
      - {role: user, content: $1}
      - role: assistant
        content: null
        tool_calls:
        - {id: call00001, type: function, function: {name: note, arguments: '{"text": "$2"}'}}
        - {id: call00002, type: function, function: {name: note, arguments: '{"text": "$3"}'}}
      - {role: tool, tool_call_id: call00001, content: $4}
      - {role: tool, tool_call_id: call00002, content: [{type: text, text: $5$end}]}
      tools: *chat_tools
  cut_arguments:
    clients: [OpenCode]
    may_refuse: true
    body:
      messages:
      - {role: user, content: Go.}
      - {role: assistant, tool_calls: [{id: call00001, type: function, function: {name: note, arguments: '{"text":"a'}}]}
      - {role: tool, tool_call_id: call00001, content: It was cut.$end}
      tools: *chat_tools
  tool_texts:
    clients: [OpenCode, the OpenAI Agents SDK]
    body:
      messages: &question [{role: user, content: $1$end}]
      tools:
      - type: function
        function:
          name: note
          description: $any1
          parameters: &described
            $schema: https://json-schema.org/draft/2020-12/schema
            type: object
            properties: {text: {type: string, description: $any2}}
      user: $no1
  keywords:
    clients: [OpenCode, the OpenAI Agents SDK]
    keywords: *keywords

responses:
  developer:
    clients: [Codex]
    as_chat:
    - {role: developer, content: $1}
    - {role: developer, content: $2 $3}
    - {role: user, content: $4}
    - {role: user, content: $5$end}
    body:
      input:
      - {type: message, id: msg_1, role: developer, content: [{type: input_text, text: $1}]}
      - {type: message, id: msg_2, role: developer, content: [{type: input_text, text: $2}, {type: input_text, text: $3}]}
      - {type: message, role: user, content: [{type: input_text, text: $4}]}
      - {type: message, role: user, content: [{type: input_text, text: $5$end}]}
  late_developer:
    clients: [Codex]
    as_chat: *late_system
    body:
      input:
      - {type: message, role: user, content: [{type: input_text, text: $1}]}
      - {type: message, role: assistant, content: [{type: output_text, text: $2}]}
      - {type: message, role: developer, content: [{type: input_text, text: $any1}]}
      - {type: message, role: user, content: [{type: input_text, text: $3$end}]}
  replayed_answer:
    clients: [the OpenAI Agents SDK]
    as_chat: [{role: system, content: $1}, {role: user, content: $2}, {role: assistant, content: $3}, {role: user, content: $4$end}]
    body:
      instructions: $1
      input:
      - {role: user, content: $2}
      - {type: message, role: assistant, id: msg_1, status: completed, content: [{type: output_text, text: $3, annotations: []}]}
      - {role: user, content: $4$end}
  replayed_reasoning:
    clients: [Codex, the OpenAI Agents SDK]
    as_chat: *reasoning_and_call
    body:
      input:
      - {role: user, content: $1}
      - {type: reasoning, id: rs_1, summary: [], content: [{type: reasoning_text, text: $2}]}
      - {type: function_call, call_id: call00001, name: note, arguments: '{"text": "$3"}'}
      - {type: function_call_output, call_id: call00001, output: $4$end}
      tools: &functions [{type: function, name: note, strict: false, parameters: *schema}]
  parallel_results:
    clients: [Codex, the OpenAI Agents SDK]
    as_chat: *two_calls
    body:
      input:
      - {role: user, content: $1}
      - {type: function_call, call_id: call00001, name: note, arguments: '{"text": "$2"}'}
      - {type: function_call, call_id: call00002, name: note, arguments: '{"text": "$3"}'}
      - {type: function_call_output, call_id: call00001, output: $4}
      - {type: function_call_output, call_id: call00002, output: $5$end}
      tools: *functions
  options:
    clients: [Codex]
    as_chat: *question
    body:
      input: [{role: user, content: $1$end}]
      tools: [{type: function, name: note, description: $any1, strict: false, parameters: *described}]
      tool_choice: auto
      parallel_tool_calls: false
      store: false
      include: [reasoning.encrypted_content]
      reasoning: {summary: auto}
      prompt_cache_key: $no1
      client_metadata: {session: $no2}
  web_search:
    clients: [Codex]
    as_chat: *question
    body:
      input: [{role: user, content: $1$end}]
      tools: [{type: function, name: note, description: $any1, parameters: *schema}, {type: web_search}]
  namespace:
    clients: [Codex]
    as_chat: *question
    body:
      input: [{role: user, content: $1$end}]
      tools:
      - {type: function, name: note, parameters: *schema}
      - type: namespace
        name: helpers
        description: Helps.
        tools: [{type: function, name: ask, description: $any1, strict: false, parameters: *schema}]
  stored:
    clients: [the OpenAI Agents SDK]
    may_refuse: true
    body: {input: [{role: user, content: $1$end}], store: true}
  previous_response:
    clients: [the OpenAI Agents SDK]
    may_refuse: true
    after: stored
    body: {input: [{role: user, content: $2$end}], previous_response_id: $id}
  keywords:
    clients: [Codex, the OpenAI Agents SDK]
    keywords: *keywords

messages:
  system_blocks:
    clients: [Claude Code]
    as_chat: [{role: system, content: $1 $2}, {role: user, content: $3 $4$end}]
    body:
      system: [{type: text, text: $1}, {type: text, text: $2, cache_control: {type: ephemeral}}]
      messages:
      - role: user
        content: [{type: text, text: $3}, {type: text, text: $4$end, cache_control: {type: ephemeral}}]
      metadata: {user_id: $no1}
  late_system:
    clients: [Claude Code]
    as_chat:
    - {role: system, content: $1}
    - {role: user, content: $2}
    - {role: system, content: $any1}
    - {role: assistant, content: $3}
    - {role: user, content: $4$end}
    body:
      system: $1
      messages:
      - {role: user, content: $2}
      - {role: system, content: $any1}
      - {role: assistant, content: $3}
      - {role: user, content: $4$end}
  replayed_thinking:
    clients: [Claude Code]
    as_chat:
    - {role: user, content: $1}
    - {role: assistant, reasoning_content: $2, content: $3, tool_calls: [*call]}
    - {role: tool, content: $5$end}
    body:
      messages:
      - {role: user, content: $1}
      - role: assistant
        content:
        - {type: thinking, thinking: $2, signature: $no1}
        - {type: text, text: $3}
        - {type: tool_use, id: call00001, name: note, input: {text: $4}}
      - {role: user, content: [{type: tool_result, tool_use_id: call00001, content: $5$end}]}
      tools: &tools [{name: note, input_schema: *schema}]
  results_and_text:
    clients: [Claude Code]
    as_chat:
    - {role: user, content: Go.}
    - {role: assistant, tool_calls: [*call, *call]}
    - {role: tool, content: $3}
    - {role: tool, content: $4}
    - {role: user, content: $5$end}
    body:
      messages:
      - {role: user, content: Go.}
      - role: assistant
        content:
        - {type: tool_use, id: call00001, name: note, input: {text: $1}}
        - {type: tool_use, id: call00002, name: note, input: {text: $2}}
      - role: user
        content:
        - {type: tool_result, tool_use_id: call00001, content: [{type: text, text: $3}]}
        - {type: tool_result, tool_use_id: call00002, content: $4, is_error: true}
        - {type: text, text: $5$end}
      tools: *tools
  tool_texts:
    clients: [Claude Code]
    as_chat: *question
    body:
      messages: [{role: user, content: $1$end}]
      tools: [{name: note, description: $any1, input_schema: *described}]
  options:
    clients: [Claude Code]
    body:
      messages: [{role: user, content: Go.$end}]
      thinking: {type: adaptive}
      output_config: {effort: high}
      context_management: {edits: [{type: clear_thinking_20251015, keep: all}]}
  keywords:
    clients: [Claude Code]
    keywords: *keywords
