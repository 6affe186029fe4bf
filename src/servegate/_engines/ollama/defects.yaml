- reason: it ignores `max_completion_tokens`
  releases: ['0.24']
  failures:
  - {code: budgets.chat.streamed.max_completion_tokens.overrun, received: '*'}
  - {code: budgets.chat.unary.max_completion_tokens.overrun, received: '*'}

- reason: a response that its budget cut says `completed`
  releases: ['0.24']
  failures:
  - {code: budgets.responses.streamed.cut.says_completed_in_completed, received: '*'}
  - {code: budgets.responses.unary.cut.says_completed, received: '*'}
  - {code: finish_reason.responses.stop, received: '*'}

- reason: completions ignore `echo`
  releases: ['0.24']
  failures:
  - {code: completion_prompts.streamed.echo.ignored, received: '*'}
  - {code: completion_prompts.unary.echo.ignored, received: '*'}

- reason: a message that a stop sequence ended says `end_turn`
  releases: ['0.24']
  failures:
  - {code: stop_strings.messages.streamed.stopped.says_end_turn, received: '*'}
  - {code: stop_strings.messages.unary.stopped.says_end_turn, received: '*'}

- reason: every chunk of a streamed completion has usage, with zeros
  releases: ['0.24']
  failures:
  - {code: stream_form.completion.usage_not_last, received: '*'}

- reason: a request with no prompt gets 200
  releases: ['0.24']
  failures:
  - {code: mistakes.completion.no_prompt.accepted, received: '*'}
  - {code: mistakes.responses.no_prompt.accepted, received: '*'}

- reason: it ignores `n`
  releases: ['0.24']
  failures:
  - {code: choice_count.chat.one_for_n, received: '*'}
  - {code: choice_count.completion.one_for_n, received: '*'}

- reason: it accepts `n`, and gives one choice
  releases: ['0.24']
  failures:
  - {code: choices.chat.streamed_ignored, received: '*'}
  - {code: choices.chat.unary_ignored, received: '*'}
  - {code: choices.completion.streamed_ignored, received: '*'}
  - {code: choices.completion.unary_ignored, received: '*'}

- reason: it accepts `logit_bias`, and ignores it
  releases: ['0.24']
  failures:
  - {code: logit_bias.chat.ignored, received: '*'}
  - {code: logit_bias.completion.ignored, received: '*'}

- reason: a token that is part of a character has the bytes of U+FFFD in logprobs
  releases: ['0.24']
  failures:
  - {code: logprobs.chat.streamed_accents_bytes, received: '*'}
  - {code: logprobs.chat.unary_accents_bytes, received: '*'}

- reason: completions and Responses accept a request for logprobs, and give none
  releases: ['0.24']
  failures:
  - {code: logprobs.completion.streamed_missing, received: '*'}
  - {code: logprobs.completion.unary_missing, received: '*'}
  - {code: logprobs.responses.streamed_missing, received: '*'}
  - {code: logprobs.responses.unary_missing, received: '*'}

- reason: it ignores the format if the model can think and answers without thinking
  releases: ['0.24']
  failures:
  - {code: json_mode.chat.streamed_ignored, received: '*'}
  - {code: json_mode.chat.unary_ignored, received: '*'}
  - {code: json_schema.chat.streamed_ignored, received: '*'}
  - {code: json_schema.chat.unary_ignored, received: '*'}
  - {code: json_schema.responses.streamed_ignored, received: '*'}
  - {code: json_schema.responses.unary_ignored, received: '*'}

- reason: it accepts JSON mode on Responses, and ignores it
  releases: ['0.24']
  failures:
  - {code: json_mode.responses.streamed_ignored, received: '*'}
  - {code: json_mode.responses.unary_ignored, received: '*'}

- reason: it accepts `output_config.format` on Messages, and ignores it
  releases: ['0.24']
  failures:
  - {code: json_schema.messages.streamed_ignored, received: '*'}
  - {code: json_schema.messages.unary_ignored, received: '*'}

- reason: a response that its budget cut says `completed`
  releases: ['0.24']
  parrot: false
  failures:
  - {code: json_schema.responses.streamed_cut_finish_reason, received: '*'}
  - {code: json_schema.responses.unary_cut_finish_reason, received: '*'}

- reason: a reply whose second call is cut has the finish reason `tool_calls`
  releases: ['0.24']
  failures:
  - {code: cut_calls.chat.hermes.in_second_call.streamed.passed_off, received: '*'}
  - {code: cut_calls.chat.hermes.in_second_call.unary.passed_off, received: '*'}

- reason: a response that is cut inside a call says `completed`
  releases: ['0.24']
  failures:
  - {code: cut_calls.responses.hermes.in_value.streamed.finish_stop, received: '*'}
  - {code: cut_calls.responses.hermes.in_value.unary.finish_stop, received: '*'}

- reason: a unary response loses the text before a call
  releases: ['0.24']
  failures:
  - {code: reasoning_split.responses.hermes.then_text_and_call.unary.text_lost, received: '*'}
  - {code: text_beside_calls.responses.hermes.text_first.unary.text_lost, received: '*'}

- reason: with tools, it drops the end of an answer that only begins like a call's marker
  releases: ['0.24']
  failures:
  - {code: text_beside_calls.chat.hermes.false_start_last.streamed.text_end_lost, received: '*'}
  - {code: text_beside_calls.chat.hermes.false_start_last.unary.text_end_lost, received: '*'}

- reason: it ignores `strict`
  releases: ['0.24']
  failures:
  - {code: tool_choice.chat.hermes.required_misfit.streamed.schema, received: '*'}
  - {code: tool_choice.chat.hermes.required_misfit.unary.schema, received: '*'}

- reason: it ignores `parallel_tool_calls`
  releases: ['0.24']
  failures:
  - {code: tool_choice.chat.hermes.single.streamed.several_calls, received: '*'}
  - {code: tool_choice.chat.hermes.single.unary.several_calls, received: '*'}

- reason: it ignores `tool_choice`
  releases: ['0.24']
  failures:
  - {code: tool_choice.chat.hermes.required.streamed.no_call, received: '*'}
  - {code: tool_choice.chat.hermes.required.unary.no_call, received: '*'}
  - {code: tool_choice.chat.named.streamed.no_call, received: '*'}
  - {code: tool_choice.chat.named.streamed.other_tool, received: '*'}
  - {code: tool_choice.chat.named.unary.no_call, received: '*'}
  - {code: tool_choice.chat.named.unary.other_tool, received: '*'}
  - {code: tool_choice.chat.none.streamed.called, received: '*'}
  - {code: tool_choice.chat.none.unary.called, received: '*'}
  - {code: tool_choice.messages.hermes.required.streamed.no_call, received: '*'}
  - {code: tool_choice.messages.hermes.required.unary.no_call, received: '*'}
  - {code: tool_choice.messages.named.streamed.other_tool, received: '*'}
  - {code: tool_choice.messages.named.unary.other_tool, received: '*'}
  - {code: tool_choice.messages.none.streamed.called, received: '*'}
  - {code: tool_choice.messages.none.unary.called, received: '*'}
  - {code: tool_choice.responses.hermes.required.streamed.no_call, received: '*'}
  - {code: tool_choice.responses.hermes.required.unary.no_call, received: '*'}
  - {code: tool_choice.responses.named.streamed.other_tool, received: '*'}
  - {code: tool_choice.responses.named.unary.other_tool, received: '*'}
  - {code: tool_choice.responses.none.streamed.called, received: '*'}
  - {code: tool_choice.responses.none.unary.called, received: '*'}
