# The known defects of ollama, written by `servegate accept --defects`.

- reason: it ignores `max_completion_tokens`
  releases: [0.24.0]
  failures:
  - {code: budgets.chat.streamed.max_completion_tokens.overrun, received: too many}
  - {code: budgets.chat.unary.max_completion_tokens.overrun, received: too many}

- reason: a response cut off by `max_output_tokens` says `completed`
  releases: [0.24.0]
  failures:
  - {code: budgets.responses.streamed.cut.says_completed_in_completed, received: completed/response.completed}
  - {code: budgets.responses.unary.cut.says_completed, received: completed}
  - {code: finish_reason.responses.stop, received: text}

- reason: completions ignore `echo`
  releases: [0.24.0]
  failures:
  - {code: completion_prompts.streamed.echo.ignored, received: text from the script}
  - {code: completion_prompts.unary.echo.ignored, received: text from the script}

- reason: a message that a stop sequence ended says `end_turn`
  releases: [0.24.0]
  failures:
  - {code: stop_strings.messages.streamed.stopped.says_end_turn, received: end_turn}
  - {code: stop_strings.messages.unary.stopped.says_end_turn, received: end_turn}

- reason: every chunk of a streamed completion has usage, with zeros
  releases: [0.24.0]
  failures:
  - {code: stream_form.completion.usage_not_last, received: usage is not in its last chunk alone}

- reason: a request with no prompt gets 200
  releases: [0.24.0]
  failures:
  - {code: mistakes.completion.no_prompt.accepted, received: text that is empty}
  - {code: mistakes.responses.no_prompt.accepted, received: text that is empty}

- reason: it ignores `n`
  releases: [0.24.0]
  failures:
  - {code: choice_count.chat.one_for_n, received: too few}
  - {code: choice_count.completion.one_for_n, received: too few}

- reason: it accepts `n`, and gives one choice
  releases: [0.24.0]
  failures:
  - {code: choices.chat.streamed_ignored, received: too few}
  - {code: choices.chat.unary_ignored, received: too few}
  - {code: choices.completion.streamed_ignored, received: too few}
  - {code: choices.completion.unary_ignored, received: too few}

- reason: it accepts `logit_bias`, and ignores it
  releases: [0.24.0]
  failures:
  - {code: logit_bias.chat.ignored, received: text from the script}
  - {code: logit_bias.completion.ignored, received: text from the script}

- reason: a token that is part of a character has the bytes of U+FFFD in logprobs
  releases: [0.24.0]
  failures:
  - {code: logprobs.chat.streamed_accents_bytes, received: text from the script}
  - {code: logprobs.chat.unary_accents_bytes, received: text from the script}

- reason: completions and Responses accept a request for logprobs, and give none
  releases: [0.24.0]
  failures:
  - {code: logprobs.completion.streamed_missing, received: no logprobs}
  - {code: logprobs.completion.unary_missing, received: no logprobs}
  - {code: logprobs.responses.streamed_missing, received: no logprobs}
  - {code: logprobs.responses.unary_missing, received: no logprobs}

- reason: it ignores the format if the model can think and answers without thinking
  releases: [0.24.0]
  failures:
  - {code: json_mode.chat.streamed_ignored, received: text from the script}
  - {code: json_mode.chat.unary_ignored, received: text from the script}
  - {code: json_schema.chat.streamed_ignored, received: text from the script}
  - {code: json_schema.chat.unary_ignored, received: text from the script}
  - {code: json_schema.responses.streamed_ignored, received: text from the script}
  - {code: json_schema.responses.unary_ignored, received: text from the script}

- reason: it accepts JSON mode on Responses, and ignores it
  releases: [0.24.0]
  failures:
  - {code: json_mode.responses.streamed_ignored, received: text from the script}
  - {code: json_mode.responses.unary_ignored, received: text from the script}

- reason: it accepts `output_config.format` on Messages, and ignores it
  releases: [0.24.0]
  failures:
  - {code: json_schema.messages.streamed_ignored, received: text from the script}
  - {code: json_schema.messages.unary_ignored, received: text from the script}

- reason: a response cut off by `max_output_tokens` says `completed`
  releases: [0.24.0]
  parrot: false
  failures:
  - {code: json_schema.responses.streamed_cut_finish_reason, received: stop}
  - {code: json_schema.responses.unary_cut_finish_reason, received: stop}

- reason: a reply whose second call is cut has the finish reason `tool_calls`
  releases: [0.24.0]
  failures:
  - {code: cut_calls.chat.hermes.in_second_call.streamed.passed_off, received: a call from the script}
  - {code: cut_calls.chat.hermes.in_second_call.unary.passed_off, received: a call from the script}

- reason: a response that is cut inside a call says `completed`
  releases: [0.24.0]
  failures:
  - {code: cut_calls.responses.hermes.in_value.streamed.finish_stop, received: stop}
  - {code: cut_calls.responses.hermes.in_value.unary.finish_stop, received: stop}

- reason: a unary response loses the text before a call
  releases: [0.24.0]
  failures:
  - {code: reasoning_split.responses.hermes.then_text_and_call.unary.text_lost, received: text from the script}
  - {code: text_beside_calls.responses.hermes.text_first.unary.text_lost, received: text from the script}

- reason: with tools, it drops the end of an answer that only begins like a call's marker
  releases: [0.24.0]
  failures:
  - {code: text_beside_calls.chat.hermes.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.hermes.false_start_last.unary.text_end_lost, received: text that ends early}

- reason: it ignores `strict`
  releases: [0.24.0]
  failures:
  - {code: tool_choice.chat.hermes.required_misfit.streamed.schema, received: a call from the script}
  - {code: tool_choice.chat.hermes.required_misfit.unary.schema, received: a call from the script}

- reason: it ignores `parallel_tool_calls`
  releases: [0.24.0]
  failures:
  - {code: tool_choice.chat.hermes.single.streamed.several_calls, received: a call from the script}
  - {code: tool_choice.chat.hermes.single.unary.several_calls, received: a call from the script}

- reason: it ignores `tool_choice`
  releases: [0.24.0]
  failures:
  - {code: tool_choice.chat.hermes.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.chat.hermes.required.unary.no_call, received: text from the script}
  - {code: tool_choice.chat.named.streamed.no_call, received: text from the script}
  - {code: tool_choice.chat.named.streamed.other_tool, received: a call from the script}
  - {code: tool_choice.chat.named.unary.no_call, received: text from the script}
  - {code: tool_choice.chat.named.unary.other_tool, received: a call from the script}
  - {code: tool_choice.chat.none.streamed.called, received: a call from the script}
  - {code: tool_choice.chat.none.unary.called, received: a call from the script}
  - {code: tool_choice.messages.hermes.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.messages.hermes.required.unary.no_call, received: text from the script}
  - {code: tool_choice.messages.named.streamed.other_tool, received: a call from the script}
  - {code: tool_choice.messages.named.unary.other_tool, received: a call from the script}
  - {code: tool_choice.messages.none.streamed.called, received: a call from the script}
  - {code: tool_choice.messages.none.unary.called, received: a call from the script}
  - {code: tool_choice.responses.hermes.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.responses.hermes.required.unary.no_call, received: text from the script}
  - {code: tool_choice.responses.named.streamed.other_tool, received: a call from the script}
  - {code: tool_choice.responses.named.unary.other_tool, received: a call from the script}
  - {code: tool_choice.responses.none.streamed.called, received: a call from the script}
  - {code: tool_choice.responses.none.unary.called, received: a call from the script}

- reason: a completion with no prompt has a finish reason that the API lacks
  releases: [0.24.0]
  failures:
  - {code: generated_types.completion.prompt, received: choices.finish_reason is wrong}

- reason: an empty message has no `content`
  releases: [0.24.0]
  failures:
  - {code: generated_types.messages.stop_sequences, received: content is missing}

- reason: it drops earlier reasoning that comes as `reasoning_content` or `reasoning_text`
  releases: [0.24.0]
  failures:
  - {code: agent_prompts.chat.reasoning_content.dropped, received: its text 2 of 4 did not reach the prompt}
  - {code: agent_prompts.responses.replayed_reasoning.dropped, received: its text 2 of 4 did not reach the prompt}

- reason: it drops the tools in a `namespace`, so the model never learns of them
  releases: [0.24.0]
  failures:
  - {code: agent_prompts.responses.namespace.dropped, received: its text 2 of 2 did not reach the prompt}

- reason: it accepts `previous_response_id`, and ignores it
  releases: [0.24.0]
  failures:
  - {code: agent_prompts.responses.previous_response.dropped, received: its text 1 of 2 did not reach the prompt}

- reason: it drops most keywords of a tool's schema
  releases: [0.24.0]
  failures:
  - {code: agent_schemas.chat.pattern.dropped, received: no more}
  - {code: agent_schemas.chat.anchored_pattern.dropped, received: no more}
  - {code: agent_schemas.chat.format.dropped, received: no more}
  - {code: agent_schemas.chat.lengths.dropped, received: no more}
  - {code: agent_schemas.chat.const.dropped, received: no more}
  - {code: agent_schemas.chat.default.dropped, received: no more}
  - {code: agent_schemas.chat.title.dropped, received: no more}
  - {code: agent_schemas.chat.minimum.dropped, received: no more}
  - {code: agent_schemas.chat.maximum.dropped, received: no more}
  - {code: agent_schemas.chat.exclusive_minimum.dropped, received: no more}
  - {code: agent_schemas.chat.free_keys.dropped, received: no more}
  - {code: agent_schemas.responses.pattern.dropped, received: no more}
  - {code: agent_schemas.responses.anchored_pattern.dropped, received: no more}
  - {code: agent_schemas.responses.format.dropped, received: no more}
  - {code: agent_schemas.responses.lengths.dropped, received: no more}
  - {code: agent_schemas.responses.const.dropped, received: no more}
  - {code: agent_schemas.responses.default.dropped, received: no more}
  - {code: agent_schemas.responses.title.dropped, received: no more}
  - {code: agent_schemas.responses.minimum.dropped, received: no more}
  - {code: agent_schemas.responses.maximum.dropped, received: no more}
  - {code: agent_schemas.responses.exclusive_minimum.dropped, received: no more}
  - {code: agent_schemas.responses.free_keys.dropped, received: no more}
  - {code: agent_schemas.messages.pattern.dropped, received: no more}
  - {code: agent_schemas.messages.anchored_pattern.dropped, received: no more}
  - {code: agent_schemas.messages.format.dropped, received: no more}
  - {code: agent_schemas.messages.lengths.dropped, received: no more}
  - {code: agent_schemas.messages.const.dropped, received: no more}
  - {code: agent_schemas.messages.default.dropped, received: no more}
  - {code: agent_schemas.messages.title.dropped, received: no more}
  - {code: agent_schemas.messages.minimum.dropped, received: no more}
  - {code: agent_schemas.messages.maximum.dropped, received: no more}
  - {code: agent_schemas.messages.exclusive_minimum.dropped, received: no more}
  - {code: agent_schemas.messages.free_keys.dropped, received: no more}

- reason: in a streamed response, every call has the `output_index` 0
  releases: [0.24.0]
  failures:
  - {code: call_streams.responses.outside_item, received: function_call_arguments.delta is for an item that is not open}

- reason: in a streamed response, a call takes the place of the text before it
  releases: [0.24.0]
  failures:
  - {code: agent_streams.responses.open_output_item, received: not every output_item is both added and done}
  - {code: call_streams.responses.open_output_item, received: not every output_item is both added and done}
  - {code: agent_streams.responses.open_content_part, received: not every content_part is both added and done}
  - {code: call_streams.responses.open_content_part, received: not every content_part is both added and done}
  - {code: agent_streams.responses.output_index, received: its items are not numbered from * as they are added}
  - {code: call_streams.responses.output_index, received: its items are not numbered from * as they are added}
  - {code: agent_streams.responses.other_item, received: function_call_arguments.delta is for an item of another type}
  - {code: call_streams.responses.other_item, received: function_call_arguments.delta is for an item of another type}
  - {code: agent_streams.responses.done_text, received: output_text.done does not have the text of the deltas}
  - {code: call_streams.responses.done_text, received: output_text.done does not have the text of the deltas}
  - {code: agent_streams.responses.final_text, received: the last event does not have the text of the deltas}
  - {code: call_streams.responses.final_text, received: the last event does not have the text of the deltas}
