- reason: a response that its budget cut says `completed`
  releases: ['5.27']
  failures:
  - {code: budgets.responses.unary.cut.says_completed, received: '*'}
  - {code: budgets.responses.streamed.cut.says_completed_in_completed, received: '*'}
  - {code: finish_reason.responses.stop, received: '*'}

- reason: completions ignore `echo`
  releases: ['5.27']
  failures:
  - {code: completion_prompts.unary.echo.ignored, received: '*'}
  - {code: completion_prompts.streamed.echo.ignored, received: '*'}

- reason: the text keeps the stop string, up to the end of its last token
  releases: ['5.27']
  failures:
  - {code: stop_strings.chat.unary.stopped.kept, received: '*'}
  - {code: stop_strings.chat.streamed.stopped.kept, received: '*'}
  - {code: stop_strings.completion.unary.stopped.kept, received: '*'}
  - {code: stop_strings.completion.streamed.stopped.kept, received: '*'}
  - {code: no_stop_string.chat, received: '*'}
  - {code: no_stop_string.chat.not_a_list, received: '*'}
  - {code: no_stop_string.completion, received: '*'}
  - {code: no_stop_string.completion.not_a_list, received: '*'}

- reason: it ignores `n`
  releases: ['5.27']
  failures:
  - {code: choice_count.chat.one_for_n, received: '*'}
  - {code: choice_count.completion.one_for_n, received: '*'}

- reason: a stream does not end with [DONE]
  releases: ['5.27']
  failures:
  - {code: stream_form.chat.no_done, received: '*'}
  - {code: stream_form.completion.no_done, received: '*'}

- reason: the events of a streamed response have no names
  releases: ['5.27']
  failures:
  - {code: stream_form.responses.unnamed, received: '*'}

- reason: a request with a missing or mistyped prompt gets 500
  releases: ['5.27']
  failures:
  - {code: mistakes.chat.no_prompt.http_500, received: '*'}
  - {code: mistakes.chat.prompt_type.http_500, received: '*'}
  - {code: mistakes.chat.content_type.http_500, received: '*'}
  - {code: mistakes.chat.no_role.http_500, received: '*'}
  - {code: mistakes.completion.no_prompt.http_500, received: '*'}
  - {code: mistakes.responses.no_prompt.http_500, received: '*'}

- reason: with a multimodal model, any `stop` fails the request
  releases: ['5.27']
  parrot: false
  failures:
  - {code: budgets.chat.unary.null.http_500, received: '*'}
  - {code: budgets.completion.unary.null.http_500, received: '*'}
  - {code: stop_strings.chat.unary.across.http_500, received: '*'}
  - {code: stop_strings.chat.streamed.across.error, received: '*'}
  - {code: stop_strings.chat.unary.several.http_500, received: '*'}
  - {code: stop_strings.chat.streamed.several.error, received: '*'}
  - {code: stop_strings.chat.unary.within.http_500, received: '*'}
  - {code: stop_strings.chat.streamed.within.error, received: '*'}
  - {code: stop_strings.chat.unary.not_a_list.http_500, received: '*'}
  - {code: stop_strings.chat.streamed.not_a_list.error, received: '*'}
  - {code: stop_strings.chat.unary.near_miss.http_500, received: '*'}
  - {code: stop_strings.chat.streamed.near_miss.error, received: '*'}
  - {code: stop_strings.chat.unary.held_at_cut.http_500, received: '*'}
  - {code: stop_strings.chat.streamed.held_at_cut.error, received: '*'}
  - {code: stop_strings.completion.unary.across.http_500, received: '*'}
  - {code: stop_strings.completion.streamed.across.error, received: '*'}
  - {code: stop_strings.completion.unary.near_miss.http_500, received: '*'}
  - {code: stop_strings.completion.streamed.near_miss.error, received: '*'}
  - {code: stop_strings.completion.unary.held_at_cut.http_500, received: '*'}
  - {code: stop_strings.completion.streamed.held_at_cut.error, received: '*'}
  - {code: mistakes.chat.stop_type.http_500, received: '*'}
  - {code: mistakes.completion.stop_type.http_500, received: '*'}

- reason: with a multimodal model, a tool turn fails the request
  releases: ['5.27']
  parrot: false
  failures:
  - {code: whole_prompt.chat.tool_result.http_500, received: '*'}
  - {code: whole_prompt.responses.tool_result.http_500, received: '*'}

- reason: with a multimodal model, an empty list of messages gets HTTP 500
  releases: ['5.27']
  parrot: false
  failures:
  - {code: mistakes.chat.empty_list.http_500, received: '*'}
  - {code: mistakes.responses.empty_list.http_500, received: '*'}

- reason: without torchcodec and FFmpeg it answers a MOV file with 500, not with a refusal
  releases: ['5']
  parrot: false
  failures:
  - {code: odd_media.audio.stereo_pcm_in_mov.http_500, received: '*'}
  - {code: odd_media.transcription.stereo_pcm_in_mov.http_500, received: '*'}

- reason: a response that its budget cut says `completed`
  releases: [5.27.1]
  failures:
  - {code: explore.finish_reason.responses.cut, received: '*'}

- reason: it accepts `logit_bias` on completions, and ignores it
  releases: [5.27.1]
  failures:
  - {code: explore.text.completion.logit_bias, received: '*'}

- reason: the text keeps the stop string, up to the end of its last token
  releases: ['5.27']
  failures:
  - {code: explore.text.stop.hang_up, received: '*'}

- reason: with a multimodal model, any `stop` fails the request
  releases: ['5.27']
  parrot: false
  failures:
  - {code: explore.http_500.stop, received: '*'}
  - {code: explore.server.stop, received: '*'}

- reason: it drops the text of an earlier turn that also has calls
  releases: [5.27.1]
  failures:
  - {code: prompt_shapes.chat.earlier_call.length, received: '*'}
  - {code: prompt_shapes.chat.earlier_calls.length, received: '*'}

- reason: it accepts `n`, and gives one choice
  releases: [5.27.1]
  failures:
  - {code: choices.chat.unary_ignored, received: '*'}
  - {code: choices.chat.streamed_ignored, received: '*'}
  - {code: choices.completion.unary_ignored, received: '*'}
  - {code: choices.completion.streamed_ignored, received: '*'}

- reason: a `logit_bias` that is written as a whole number ends in an error
  releases: [5.27.1]
  failures:
  - {code: logit_bias.chat.whole_number_server, received: '*'}

- reason: it accepts `logit_bias` on completions, and ignores it
  releases: [5.27.1]
  failures:
  - {code: logit_bias.completion.ignored, received: '*'}

- reason: it accepts a request for logprobs, and gives none
  releases: [5.27.1]
  failures:
  - {code: logprobs.chat.unary_missing, received: '*'}
  - {code: logprobs.chat.streamed_missing, received: '*'}
  - {code: logprobs.completion.unary_missing, received: '*'}
  - {code: logprobs.completion.streamed_missing, received: '*'}
  - {code: logprobs.responses.unary_missing, received: '*'}
  - {code: logprobs.responses.streamed_missing, received: '*'}

- reason: it accepts `presence_penalty`, and ignores it
  releases: [5.27.1]
  failures:
  - {code: penalties.chat.presence_penalty_ignored, received: '*'}
  - {code: penalties.completion.presence_penalty_ignored, received: '*'}

- reason: it takes `frequency_penalty` for a repetition penalty, which does not grow with the count
  releases: [5.27.1]
  failures:
  - {code: penalties.chat.frequency_penalty_ignored, received: '*'}
  - {code: penalties.completion.frequency_penalty_ignored, received: '*'}

- reason: it ignores `temperature` unless the model's generation config sets `do_sample`
  releases: [5.27.1]
  parrot: false
  failures:
  - {code: temperature.chat.ignored, received: '*'}
  - {code: temperature.completion.ignored, received: '*'}
  - {code: temperature.responses.ignored, received: '*'}

- reason: it accepts `response_format`, and ignores it
  releases: [5.27.1]
  failures:
  - {code: json_mode.chat.unary_ignored, received: '*'}
  - {code: json_mode.chat.streamed_ignored, received: '*'}
  - {code: json_schema.chat.unary_ignored, received: '*'}
  - {code: json_schema.chat.streamed_ignored, received: '*'}

- reason: it accepts `text.format` on Responses, and ignores it
  releases: [5.27.1]
  failures:
  - {code: json_mode.responses.unary_ignored, received: '*'}
  - {code: json_mode.responses.streamed_ignored, received: '*'}
  - {code: json_schema.responses.unary_ignored, received: '*'}
  - {code: json_schema.responses.streamed_ignored, received: '*'}

- reason: it ends a call at a closing marker inside a string, and fails the request
  releases: [5.27.1]
  failures:
  - {code: call_parsing.chat.hermes.closing_inside.streamed.server, received: '*'}
  - {code: call_parsing.chat.hermes.closing_inside.unary.http_400, received: '*'}

- reason: it answers 400 when the budget cuts a call
  releases: [5.27.1]
  failures:
  - {code: cut_calls.chat.hermes.before_value.unary.http_400, received: '*'}
  - {code: cut_calls.chat.hermes.in_name.unary.http_400, received: '*'}
  - {code: cut_calls.chat.hermes.in_opening.unary.http_400, received: '*'}
  - {code: cut_calls.chat.hermes.in_second_call.unary.http_400, received: '*'}
  - {code: cut_calls.chat.hermes.in_value.unary.http_400, received: '*'}
  - {code: cut_calls.responses.hermes.in_value.unary.http_400, received: '*'}

- reason: a stream whose second call is cut has the finish reason `tool_calls`
  releases: [5.27.1]
  failures:
  - {code: cut_calls.chat.hermes.in_second_call.streamed.passed_off, received: '*'}

- reason: a streamed response that is cut inside a call says `completed`
  releases: [5.27.1]
  failures:
  - {code: cut_calls.responses.hermes.in_value.streamed.finish_stop, received: '*'}

- reason: it fails the request when the model writes a malformed call
  releases: [5.27.1]
  failures:
  - {code: malformed_calls.chat.hermes.bad_json.streamed.server, received: '*'}
  - {code: malformed_calls.chat.hermes.bad_json.unary.http_400, received: '*'}
  - {code: malformed_calls.chat.hermes.empty.streamed.server, received: '*'}
  - {code: malformed_calls.chat.hermes.empty.unary.http_400, received: '*'}
  - {code: malformed_calls.chat.hermes.prose_inside.streamed.server, received: '*'}
  - {code: malformed_calls.chat.hermes.prose_inside.unary.http_400, received: '*'}
  - {code: malformed_calls.chat.hermes.unfinished.unary.http_400, received: '*'}
  - {code: malformed_calls.responses.hermes.unfinished.unary.http_400, received: '*'}

- reason: it ignores `parallel_tool_calls`
  releases: [5.27.1]
  failures:
  - {code: tool_choice.chat.hermes.single.streamed.several_calls, received: '*'}
  - {code: tool_choice.chat.hermes.single.unary.several_calls, received: '*'}

- reason: it ignores `strict`
  releases: [5.27.1]
  failures:
  - {code: tool_choice.chat.hermes.required_misfit.streamed.schema, received: '*'}
  - {code: tool_choice.chat.hermes.required_misfit.unary.schema, received: '*'}

- reason: it ignores `tool_choice`
  releases: [5.27.1]
  failures:
  - {code: tool_choice.chat.hermes.required.streamed.no_call, received: '*'}
  - {code: tool_choice.chat.hermes.required.unary.no_call, received: '*'}
  - {code: tool_choice.chat.named.streamed.no_call, received: '*'}
  - {code: tool_choice.chat.named.streamed.other_tool, received: '*'}
  - {code: tool_choice.chat.named.unary.no_call, received: '*'}
  - {code: tool_choice.chat.named.unary.other_tool, received: '*'}
  - {code: tool_choice.chat.none.streamed.called, received: '*'}
  - {code: tool_choice.chat.none.unary.called, received: '*'}
  - {code: tool_choice.responses.hermes.required.streamed.no_call, received: '*'}
  - {code: tool_choice.responses.hermes.required.unary.no_call, received: '*'}
  - {code: tool_choice.responses.named.streamed.other_tool, received: '*'}
  - {code: tool_choice.responses.named.unary.other_tool, received: '*'}
  - {code: tool_choice.responses.none.streamed.called, received: '*'}
  - {code: tool_choice.responses.none.unary.called, received: '*'}

- reason: it ignores `tool_choice`
  releases: [5.27.1]
  parrot: false
  failures:
  - {code: tool_choice.chat.required.streamed.no_call, received: '*'}
  - {code: tool_choice.chat.required.unary.no_call, received: '*'}
  - {code: tool_choice.responses.named.streamed.no_call, received: '*'}
  - {code: tool_choice.responses.named.unary.no_call, received: '*'}
  - {code: tool_choice.responses.required.streamed.no_call, received: '*'}
  - {code: tool_choice.responses.required.unary.no_call, received: '*'}
