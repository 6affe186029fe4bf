# The known defects of transformers, written by `servegate accept --defects`.

- reason: a response cut off by `max_output_tokens` says `completed`
  releases: [5.27.0, 5.27.1]
  failures:
  - {code: budgets.responses.unary.cut.says_completed, received: completed}
  - {code: budgets.responses.streamed.cut.says_completed_in_completed, received: completed/response.completed}
  - {code: finish_reason.responses.stop, received: text}

- reason: completions ignore `echo`
  releases: [5.27.0, 5.27.1]
  failures:
  - {code: completion_prompts.unary.echo.ignored, received: text from the script}
  - {code: completion_prompts.streamed.echo.ignored, received: text from the script}

- reason: the text keeps the stop string, up to the end of its last token
  releases: [5.27.0, 5.27.1]
  failures:
  - {code: stop_strings.chat.unary.stopped.kept, received: text that goes on too long}
  - {code: stop_strings.chat.streamed.stopped.kept, received: text that goes on too long}
  - {code: stop_strings.completion.unary.stopped.kept, received: text that goes on too long}
  - {code: stop_strings.completion.streamed.stopped.kept, received: text that goes on too long}
  - {code: no_stop_string.chat, received: text}
  - {code: no_stop_string.chat.not_a_list, received: text}
  - {code: no_stop_string.completion, received: text}
  - {code: no_stop_string.completion.not_a_list, received: text}
  - {code: explore.text.stop.hang_up, received: text}

- reason: it ignores `n`
  releases: [5.27.0, 5.27.1]
  failures:
  - {code: choice_count.chat.one_for_n, received: too few}
  - {code: choice_count.completion.one_for_n, received: too few}

- reason: a stream does not end with [DONE]
  releases: [5.27.0, 5.27.1]
  failures:
  - {code: stream_form.chat.no_done, received: 'it does not end with [DONE]'}
  - {code: stream_form.completion.no_done, received: 'it does not end with [DONE]'}

- reason: the events of a streamed response have no names
  releases: [5.27.0, 5.27.1]
  failures:
  - {code: stream_form.responses.unnamed, received: its events have no names}

- reason: a request with a missing or mistyped prompt gets 500
  releases: [5.27.0, 5.27.1]
  failures:
  - {code: mistakes.chat.no_prompt.http_500, received: 'error: Internal Server Error'}
  - {code: mistakes.chat.prompt_type.http_500, received: 'error: Internal Server Error'}
  - {code: mistakes.chat.content_type.http_500, received: 'error: Internal Server Error'}
  - {code: mistakes.chat.no_role.http_500, received: 'error: Internal Server Error'}
  - {code: mistakes.completion.no_prompt.http_500, received: 'error: Internal Server Error'}
  - {code: mistakes.responses.no_prompt.http_500, received: 'error: Internal Server Error'}

- reason: with a multimodal model, any `stop` fails the request
  releases: [5.27.0, 5.27.1]
  parrot: false
  failures:
  - {code: budgets.chat.unary.null.http_500, received: 'error: Internal Server Error'}
  - {code: budgets.completion.unary.null.http_500, received: 'error: Internal Server Error'}
  - {code: stop_strings.chat.unary.across.http_500, received: 'error: Internal Server Error'}
  - {code: stop_strings.chat.streamed.across.error, received: 'error: AttributeError: ''*'' object has no attribute ''get_vocab'''}
  - {code: stop_strings.chat.unary.several.http_500, received: 'error: Internal Server Error'}
  - {code: stop_strings.chat.streamed.several.error, received: 'error: AttributeError: ''*'' object has no attribute ''get_vocab'''}
  - {code: stop_strings.chat.unary.within.http_500, received: 'error: Internal Server Error'}
  - {code: stop_strings.chat.streamed.within.error, received: 'error: AttributeError: ''*'' object has no attribute ''get_vocab'''}
  - {code: stop_strings.chat.unary.not_a_list.http_500, received: 'error: Internal Server Error'}
  - {code: stop_strings.chat.streamed.not_a_list.error, received: 'error: AttributeError: ''*'' object has no attribute ''get_vocab'''}
  - {code: stop_strings.chat.unary.near_miss.http_500, received: 'error: Internal Server Error'}
  - {code: stop_strings.chat.streamed.near_miss.error, received: 'error: AttributeError: ''*'' object has no attribute ''get_vocab'''}
  - {code: stop_strings.chat.unary.held_at_cut.http_500, received: 'error: Internal Server Error'}
  - {code: stop_strings.chat.streamed.held_at_cut.error, received: 'error: AttributeError: ''*'' object has no attribute ''get_vocab'''}
  - {code: stop_strings.completion.unary.across.http_500, received: 'error: Internal Server Error'}
  - {code: stop_strings.completion.streamed.across.error, received: 'error: AttributeError: ''*'' object has no attribute ''get_vocab'''}
  - {code: stop_strings.completion.unary.near_miss.http_500, received: 'error: Internal Server Error'}
  - {code: stop_strings.completion.streamed.near_miss.error, received: 'error: AttributeError: ''*'' object has no attribute ''get_vocab'''}
  - {code: stop_strings.completion.unary.held_at_cut.http_500, received: 'error: Internal Server Error'}
  - {code: stop_strings.completion.streamed.held_at_cut.error, received: 'error: AttributeError: ''*'' object has no attribute ''get_vocab'''}
  - {code: mistakes.chat.stop_type.http_500, received: 'error: Internal Server Error'}
  - {code: mistakes.completion.stop_type.http_500, received: 'error: Internal Server Error'}
  - {code: explore.http_500.stop, received: 'error: Internal Server Error'}
  - {code: explore.server.stop, received: 'error: AttributeError: ''*'' object has no attribute ''get_vocab'''}

- reason: with a multimodal model, a tool turn fails the request
  releases: [5.27.0, 5.27.1]
  parrot: false
  failures:
  - {code: whole_prompt.chat.tool_result.http_500, received: 'error: Internal Server Error'}
  - {code: whole_prompt.responses.tool_result.http_500, received: 'error: Internal Server Error'}

- reason: with a multimodal model, an empty list of messages gets HTTP 500
  releases: [5.27.0, 5.27.1]
  parrot: false
  failures:
  - {code: mistakes.chat.empty_list.http_500, received: 'error: Internal Server Error'}
  - {code: mistakes.responses.empty_list.http_500, received: 'error: Internal Server Error'}

- reason: without torchcodec and FFmpeg it answers a MOV file with 500, not with a refusal
  releases: ['5', 5.27.1]
  parrot: false
  failures:
  - {code: odd_media.audio.stereo_pcm_in_mov.http_500, received: 'error: Internal Server Error'}
  - {code: odd_media.transcription.stereo_pcm_in_mov.http_500, received: 'error: Internal Server Error'}

- reason: a response cut off by `max_output_tokens` says `completed`
  releases: [5.27.1]
  failures:
  - {code: explore.finish_reason.responses.cut, received: stop}

- reason: it accepts `logit_bias` on completions, and ignores it
  releases: [5.27.1]
  failures:
  - {code: explore.text.completion.logit_bias, received: text}
  - {code: logit_bias.completion.ignored, received: text from the script}

- reason: it drops the text of an earlier turn that also has calls
  releases: [5.27.1]
  failures:
  - {code: prompt_shapes.chat.earlier_call.length, received: too few}
  - {code: prompt_shapes.chat.earlier_calls.length, received: too few}

- reason: it accepts `n`, and gives one choice
  releases: [5.27.1]
  failures:
  - {code: choices.chat.unary_ignored, received: too few}
  - {code: choices.chat.streamed_ignored, received: too few}
  - {code: choices.completion.unary_ignored, received: too few}
  - {code: choices.completion.streamed_ignored, received: too few}

- reason: a `logit_bias` that is written as a whole number ends in an error
  releases: [5.27.1]
  failures:
  - {code: logit_bias.chat.whole_number_server, received: 'error: `sequence_bias` has to be a dict with floats as values, but is *'}

- reason: it accepts a request for logprobs, and gives none
  releases: [5.27.1]
  failures:
  - {code: logprobs.chat.unary_missing, received: no logprobs}
  - {code: logprobs.chat.streamed_missing, received: no logprobs}
  - {code: logprobs.completion.unary_missing, received: no logprobs}
  - {code: logprobs.completion.streamed_missing, received: no logprobs}
  - {code: logprobs.responses.unary_missing, received: no logprobs}
  - {code: logprobs.responses.streamed_missing, received: no logprobs}

- reason: it accepts `presence_penalty`, and ignores it
  releases: [5.27.1]
  failures:
  - {code: penalties.chat.presence_penalty_ignored, received: text from the script}
  - {code: penalties.completion.presence_penalty_ignored, received: text from the script}

- reason: it takes `frequency_penalty` for a repetition penalty, which does not grow with the count
  releases: [5.27.1]
  failures:
  - {code: penalties.chat.frequency_penalty_ignored, received: text from the script}
  - {code: penalties.completion.frequency_penalty_ignored, received: text from the script}

- reason: it ignores `temperature` unless the model's generation config sets `do_sample`
  releases: [5.27.1]
  parrot: false
  failures:
  - {code: temperature.chat.ignored, received: text}
  - {code: temperature.completion.ignored, received: text}
  - {code: temperature.responses.ignored, received: text}

- reason: it accepts `response_format`, and ignores it
  releases: [5.27.1]
  failures:
  - {code: json_mode.chat.unary_ignored, received: text from the script}
  - {code: json_mode.chat.streamed_ignored, received: text from the script}
  - {code: json_schema.chat.unary_ignored, received: text from the script}
  - {code: json_schema.chat.streamed_ignored, received: text from the script}

- reason: it accepts `text.format` on Responses, and ignores it
  releases: [5.27.1]
  failures:
  - {code: json_mode.responses.unary_ignored, received: text from the script}
  - {code: json_mode.responses.streamed_ignored, received: text from the script}
  - {code: json_schema.responses.unary_ignored, received: text from the script}
  - {code: json_schema.responses.streamed_ignored, received: text from the script}

- reason: it ends a call at a closing marker inside a string, and fails the request
  releases: [5.27.1]
  failures:
  - {code: call_parsing.chat.hermes.closing_inside.streamed.server, received: 'error: json parser could not parse region as JSON.'}
  - {code: call_parsing.chat.hermes.closing_inside.unary.http_400, received: 'error: json parser could not parse region as JSON.'}

- reason: it answers 400 to a tool call cut off by `max_tokens`
  releases: [5.27.1]
  failures:
  - {code: cut_calls.chat.hermes.before_value.unary.http_400, received: 'error: json parser could not parse region as JSON.'}
  - {code: cut_calls.chat.hermes.in_name.unary.http_400, received: 'error: json parser could not parse region as JSON.'}
  - {code: cut_calls.chat.hermes.in_opening.unary.http_400, received: 'error: json parser could not parse region as JSON.'}
  - {code: cut_calls.chat.hermes.in_second_call.unary.http_400, received: 'error: json parser could not parse region as JSON.'}
  - {code: cut_calls.chat.hermes.in_value.unary.http_400, received: 'error: json parser could not parse region as JSON.'}
  - {code: cut_calls.responses.hermes.in_value.unary.http_400, received: 'error: json parser could not parse region as JSON.'}

- reason: a stream whose second call is cut has the finish reason `tool_calls`
  releases: [5.27.1]
  failures:
  - {code: cut_calls.chat.hermes.in_second_call.streamed.passed_off, received: a call from the script}

- reason: a streamed response that is cut inside a call says `completed`
  releases: [5.27.1]
  failures:
  - {code: cut_calls.responses.hermes.in_value.streamed.finish_stop, received: stop}

- reason: it fails the request when the model writes a malformed call
  releases: [5.27.1]
  failures:
  - {code: malformed_calls.chat.hermes.bad_json.streamed.server, received: 'error: json parser could not parse region as JSON.'}
  - {code: malformed_calls.chat.hermes.bad_json.unary.http_400, received: 'error: json parser could not parse region as JSON.'}
  - {code: malformed_calls.chat.hermes.empty.streamed.server, received: 'error: json parser could not parse region as JSON.'}
  - {code: malformed_calls.chat.hermes.empty.unary.http_400, received: 'error: json parser could not parse region as JSON.'}
  - {code: malformed_calls.chat.hermes.prose_inside.streamed.server, received: 'error: json parser could not parse region as JSON.'}
  - {code: malformed_calls.chat.hermes.prose_inside.unary.http_400, received: 'error: json parser could not parse region as JSON.'}
  - {code: malformed_calls.chat.hermes.unfinished.unary.http_400, received: 'error: json parser could not parse region as JSON.'}
  - {code: malformed_calls.responses.hermes.unfinished.unary.http_400, received: 'error: json parser could not parse region as JSON.'}

- reason: it ignores `parallel_tool_calls`
  releases: [5.27.1]
  failures:
  - {code: tool_choice.chat.hermes.single.streamed.several_calls, received: a call from the script}
  - {code: tool_choice.chat.hermes.single.unary.several_calls, received: a call from the script}

- reason: it ignores `strict`
  releases: [5.27.1]
  failures:
  - {code: tool_choice.chat.hermes.required_misfit.streamed.schema, received: a call from the script}
  - {code: tool_choice.chat.hermes.required_misfit.unary.schema, received: a call from the script}

- reason: it ignores `tool_choice`
  releases: [5.27.1]
  failures:
  - {code: tool_choice.chat.hermes.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.chat.hermes.required.unary.no_call, received: text from the script}
  - {code: tool_choice.chat.named.streamed.no_call, received: text from the script}
  - {code: tool_choice.chat.named.streamed.other_tool, received: a call from the script}
  - {code: tool_choice.chat.named.unary.no_call, received: text from the script}
  - {code: tool_choice.chat.named.unary.other_tool, received: a call from the script}
  - {code: tool_choice.chat.none.streamed.called, received: a call from the script}
  - {code: tool_choice.chat.none.unary.called, received: a call from the script}
  - {code: tool_choice.responses.hermes.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.responses.hermes.required.unary.no_call, received: text from the script}
  - {code: tool_choice.responses.named.streamed.other_tool, received: a call from the script}
  - {code: tool_choice.responses.named.unary.other_tool, received: a call from the script}
  - {code: tool_choice.responses.none.streamed.called, received: a call from the script}
  - {code: tool_choice.responses.none.unary.called, received: a call from the script}

- reason: it ignores `tool_choice`
  releases: [5.27.1]
  parrot: false
  failures:
  - {code: tool_choice.chat.required.streamed.no_call, received: text}
  - {code: tool_choice.chat.required.unary.no_call, received: text}
  - {code: tool_choice.responses.named.streamed.no_call, received: text}
  - {code: tool_choice.responses.named.unary.no_call, received: text}
  - {code: tool_choice.responses.required.streamed.no_call, received: text}
  - {code: tool_choice.responses.required.unary.no_call, received: text}

- reason: Responses refuses null for a field whose schema allows it
  releases: [5.27.1]
  failures:
  - {code: generated_defaults.responses.parallel_tool_calls, received: status}

- reason: it answers HTTP 500 to a request that it should refuse
  releases: [5.27.1]
  failures:
  - {code: generated_errors.responses.input, received: 'error: Internal Server Error'}
  - {code: generated_errors.completion.prompt, received: 'error: Internal Server Error'}
  - {code: generated_errors.chat.messages.role, received: 'error: Internal Server Error'}
  - {code: generated_errors.chat.stop, received: 'error: Internal Server Error'}
  - {code: generated_errors.chat.tools, received: 'error: Internal Server Error'}
  - {code: generated_errors.completion.stop, received: 'error: Internal Server Error'}
  - {code: generated_errors.chat.logit_bias, received: 'error: Internal Server Error'}
  - {code: generated_errors.responses.tools, received: 'error: Internal Server Error'}
  - {code: generated_errors.responses.input.name, received: 'error: Internal Server Error'}
  - {code: generated_errors.responses.input.output, received: 'error: Internal Server Error'}
  - {code: generated_errors.responses.input.call_id, received: 'error: Internal Server Error'}
  - {code: generated_errors.responses.input.arguments, received: 'error: Internal Server Error'}
  - {code: generated_errors.chat.messages.tool_calls.function, received: 'error: Internal Server Error'}
  - {code: generated_errors.chat.messages.tool_calls.function.arguments, received: 'error: Internal Server Error'}

- reason: with a multimodal model, any `stop` fails the request
  releases: [5.27.1]
  parrot: false
  failures:
  - {code: budgets.completion.streamed.null.error, received: 'error: AttributeError: ''*'' object has no attribute ''get_vocab'''}
  - {code: stop_strings.chat.unary.at_the_start.http_500, received: 'error: Internal Server Error'}
  - {code: stop_strings.chat.streamed.at_the_start.error, received: 'error: AttributeError: ''*'' object has no attribute ''get_vocab'''}
  - {code: stop_strings.chat.unary.at_the_end.http_500, received: 'error: Internal Server Error'}
  - {code: stop_strings.chat.streamed.at_the_end.error, received: 'error: AttributeError: ''*'' object has no attribute ''get_vocab'''}
  - {code: stop_strings.chat.unary.long.http_500, received: 'error: Internal Server Error'}
  - {code: stop_strings.chat.streamed.long.error, received: 'error: AttributeError: ''*'' object has no attribute ''get_vocab'''}
  - {code: stop_strings.chat.unary.in_one_token.http_500, received: 'error: Internal Server Error'}
  - {code: stop_strings.chat.streamed.in_one_token.error, received: 'error: AttributeError: ''*'' object has no attribute ''get_vocab'''}
  - {code: stop_strings.chat.unary.accents.http_500, received: 'error: Internal Server Error'}
  - {code: stop_strings.chat.streamed.accents.error, received: 'error: AttributeError: ''*'' object has no attribute ''get_vocab'''}
  - {code: stop_strings.chat.unary.overlapping.http_500, received: 'error: Internal Server Error'}
  - {code: stop_strings.chat.streamed.overlapping.error, received: 'error: AttributeError: ''*'' object has no attribute ''get_vocab'''}
  - {code: stop_strings.completion.unary.several.http_500, received: 'error: Internal Server Error'}
  - {code: stop_strings.completion.streamed.several.error, received: 'error: AttributeError: ''*'' object has no attribute ''get_vocab'''}
  - {code: stop_strings.completion.unary.within.http_500, received: 'error: Internal Server Error'}
  - {code: stop_strings.completion.streamed.within.error, received: 'error: AttributeError: ''*'' object has no attribute ''get_vocab'''}
  - {code: stop_strings.completion.unary.not_a_list.http_500, received: 'error: Internal Server Error'}
  - {code: stop_strings.completion.streamed.not_a_list.error, received: 'error: AttributeError: ''*'' object has no attribute ''get_vocab'''}
  - {code: stop_strings.completion.unary.at_the_start.http_500, received: 'error: Internal Server Error'}
  - {code: stop_strings.completion.streamed.at_the_start.error, received: 'error: AttributeError: ''*'' object has no attribute ''get_vocab'''}
  - {code: stop_strings.completion.unary.at_the_end.http_500, received: 'error: Internal Server Error'}
  - {code: stop_strings.completion.streamed.at_the_end.error, received: 'error: AttributeError: ''*'' object has no attribute ''get_vocab'''}
  - {code: stop_strings.completion.unary.long.http_500, received: 'error: Internal Server Error'}
  - {code: stop_strings.completion.streamed.long.error, received: 'error: AttributeError: ''*'' object has no attribute ''get_vocab'''}
  - {code: stop_strings.completion.unary.in_one_token.http_500, received: 'error: Internal Server Error'}
  - {code: stop_strings.completion.streamed.in_one_token.error, received: 'error: AttributeError: ''*'' object has no attribute ''get_vocab'''}
  - {code: stop_strings.completion.unary.accents.http_500, received: 'error: Internal Server Error'}
  - {code: stop_strings.completion.streamed.accents.error, received: 'error: AttributeError: ''*'' object has no attribute ''get_vocab'''}
  - {code: stop_strings.completion.unary.overlapping.http_500, received: 'error: Internal Server Error'}
  - {code: stop_strings.completion.streamed.overlapping.error, received: 'error: AttributeError: ''*'' object has no attribute ''get_vocab'''}
  - {code: uneven_ends.chat.unary.choices.http_500, received: 'error: Internal Server Error'}
  - {code: uneven_ends.chat.streamed.choices.error, received: 'error: AttributeError: ''*'' object has no attribute ''get_vocab'''}
  - {code: uneven_ends.completion.unary.choices.http_500, received: 'error: Internal Server Error'}
  - {code: uneven_ends.completion.streamed.choices.error, received: 'error: AttributeError: ''*'' object has no attribute ''get_vocab'''}

- reason: it answers an image that it cannot decode with 500, not with a refusal
  releases: [5.27.1]
  parrot: false
  failures:
  - {code: media_formats.image.unary.bmp.http_500, received: 'error: Internal Server Error'}
  - {code: media_formats.image.unary.tiff.http_500, received: 'error: Internal Server Error'}
  - {code: media_formats.image.unary.animated_webp.http_500, received: 'error: Internal Server Error'}

- reason: the model sees only white in a PNG of 16 bits
  releases: [5.27.1]
  parrot: false
  failures:
  - {code: media_formats.image.unary.16_bit_grey_png.misread, received: only white}
  - {code: media_formats.image.unary.16_bit_png.misread, received: only white}

- reason: it ignores the EXIF orientation of a WebP
  releases: [5.27.1]
  parrot: false
  failures:
  - {code: media_formats.image.unary.orientation_in_webp.misread, received: 'the picture as it is stored, not turned'}

- reason: the model sees the colours that transparency hides
  releases: [5.27.1]
  parrot: false
  failures:
  - {code: media_formats.image.unary.alpha_in_png.misread, received: the colours that transparency hides}
  - {code: media_formats.image.unary.alpha_in_webp.misread, received: the colours that transparency hides}
  - {code: media_formats.image.unary.alpha_in_grey_png.misread, received: the colours that transparency hides}
  - {code: media_formats.image.unary.transparent_palette.misread, received: the colours that transparency hides}

- reason: a part of a turn that lacks a field gets 500
  releases: [5.27.1]
  parrot: false
  failures:
  - {code: generated_errors.chat.messages.content.type, received: 'error: Internal Server Error'}
  - {code: generated_errors.responses.input.content.type, received: 'error: Internal Server Error'}
  - {code: generated_errors.chat.messages.content.text, received: 'error: Internal Server Error'}
  - {code: generated_errors.responses.input.content.text, received: 'error: Internal Server Error'}
  - {code: generated_errors.chat.messages.content.image_url, received: 'error: Internal Server Error'}

- reason: without torchcodec and FFmpeg it answers sound in a container with 500, not with a refusal
  releases: [5.27.1]
  parrot: false
  failures:
  - {code: media_formats.audio.unary.opus_in_webm.http_500, received: 'error: Internal Server Error'}
  - {code: media_formats.audio.unary.aac_in_mp4.http_500, received: 'error: Internal Server Error'}
  - {code: media_formats.audio.unary.alac_in_mp4.http_500, received: 'error: Internal Server Error'}
  - {code: media_formats.audio.unary.mono_flac_in_mp4.http_500, received: 'error: Internal Server Error'}
  - {code: media_formats.audio.unary.stereo_flac_in_mp4.http_500, received: 'error: Internal Server Error'}
  - {code: media_formats.audio.unary.stereo_pcm_in_matroska.http_500, received: 'error: Internal Server Error'}
  - {code: media_formats.transcription.unary.opus_in_webm.http_500, received: 'error: Internal Server Error'}
  - {code: media_formats.transcription.unary.aac_in_mp4.http_500, received: 'error: Internal Server Error'}
  - {code: media_formats.transcription.unary.alac_in_mp4.http_500, received: 'error: Internal Server Error'}
  - {code: media_formats.transcription.unary.mono_flac_in_mp4.http_500, received: 'error: Internal Server Error'}
  - {code: media_formats.transcription.unary.stereo_flac_in_mp4.http_500, received: 'error: Internal Server Error'}
  - {code: media_formats.transcription.unary.stereo_pcm_in_matroska.http_500, received: 'error: Internal Server Error'}

- reason: the events of a streamed transcription are bare text, and no JSON
  releases: [5.27.1]
  parrot: false
  failures:
  - {code: media_content.transcription.streamed.transcription.protocol, received: 'error: protocol'}

- reason: it transcribes only the first 30 s of a recording
  releases: [5.27.1]
  parrot: false
  failures:
  - {code: media_content.transcription.unary.long.misread, received: only the first 30 s}

- reason: it drops the reasoning of earlier turns
  releases: [5.27.1]
  failures:
  - {code: agent_prompts.chat.reasoning_content.dropped, received: its text 2 of 4 did not reach the prompt}
  - {code: agent_prompts.responses.replayed_reasoning.dropped, received: its text 2 of 4 did not reach the prompt}

- reason: it accepts `previous_response_id`, and ignores it
  releases: [5.27.1]
  failures:
  - {code: agent_prompts.responses.previous_response.dropped, received: its text 1 of 2 did not reach the prompt}

- reason: Responses refuses `client_metadata`, which Codex sends
  releases: [5.27.1]
  failures:
  - {code: agent_requests.responses.options.http_422, received: 'error: Unexpected fields in the request'}

- reason: a stream does not end with [DONE]
  releases: [5.27.1]
  failures:
  - {code: agent_streams.chat.no_done, received: 'it does not end with [DONE]'}
  - {code: call_streams.chat.no_done, received: 'it does not end with [DONE]'}

- reason: the events of a streamed response have no names
  releases: [5.27.1]
  failures:
  - {code: agent_streams.responses.unnamed, received: its events have no names}
  - {code: call_streams.responses.unnamed, received: its events have no names}

- reason: a streamed call has a wrong `output_index`, and is followed by a second message
  releases: [5.27.1]
  failures:
  - {code: agent_streams.responses.output_index, received: its items are not numbered from * as they are added}
  - {code: call_streams.responses.output_index, received: its items are not numbered from * as they are added}
  - {code: agent_streams.responses.outside_item, received: function_call_arguments.done is for an item that is not open}
  - {code: call_streams.responses.outside_item, received: function_call_arguments.done is for an item that is not open}
  - {code: agent_streams.responses.done_text, received: output_text.done does not have the text of the deltas}
  - {code: call_streams.responses.done_text, received: output_text.done does not have the text of the deltas}

- reason: it takes the body of a 403 or a 404 for the linked image
  releases: [5.27.1]
  parrot: false
  failures:
  - {code: media_links.image.missing.answered, received: words that are not the model's}
  - {code: media_links.image.forbidden.answered, received: words that are not the model's}
