# The known defects of vllm, written by `servegate accept --defects`.

- reason: a streamed response cut off by `max_output_tokens` ends with the event `response.completed`
  releases: [0.31.0, 0.32.0]
  until: 0.33.0
  failures:
  - {code: budgets.responses.streamed.cut.says_incomplete_in_completed, received: incomplete/response.completed}

- reason: after rejecting a request, it fails that image once to mend its media cache
  releases: ['0.27', 0.32.0]
  parrot: false
  failures:
  - {code: recovery.failed_once, received: 'error: Internal server error'}

- reason: on a CPU, the engine dies when it prefills a sampled request with a seed in several steps
  releases: [0.32.0]
  failures:
  - {code: explore.died.seed, received: 'error: CPU Generator does not use offset'}

- reason: with speculation on a CPU, a sampled request spoils its batch or kills the engine
  releases: [0.31.0, 0.32.0]
  until: '0.33'
  failures:
  - {code: explore.spoils_on_cpu.temperature.speculation, received: '*'}
  - {code: explore.spoils_on_cpu.top_k.speculation, received: '*'}
  - {code: explore.spoils_on_cpu.top_p.speculation, received: '*'}
  - {code: explore.spoils_on_cpu.min_p.speculation, received: '*'}
  - {code: explore.spoils_on_cpu.n.speculation, received: '*'}

- reason: with speculation, a stream with `logit_bias` is refused only after HTTP 200
  releases: [0.32.0]
  failures:
  - {code: explore.server.logit_bias.stream.speculation, received: 'error: not yet supported with speculative decoding'}

- reason: its grammar lets a raw control character into a string of bounded length
  thread: https://github.com/mlc-ai/xgrammar/issues/800
  releases: [0.32.0, 0.33.0, 0.34.0, 0.35.0, 0.36.0]
  failures:
  - {code: json_schema.chat.streamed_control_character, received: JSON with that fault}
  - {code: json_schema.chat.unary_control_character, received: JSON with that fault}

- reason: the Hermes parser ends a call at a closing marker inside a string
  releases: [0.32.0, 0.33.0, 0.34.0, 0.35.0, 0.36.0]
  failures:
  - {code: call_parsing.chat.hermes.closing_inside.streamed.not_json, received: a call with a part missing}
  - {code: call_parsing.chat.hermes.closing_inside.unary.no_call, received: text from the script}

- reason: with tools, a stream loses the end of an answer that only begins like a call's marker
  releases: [0.32.0, 0.33.0, 0.34.0, 0.35.0, 0.36.0]
  failures:
  - {code: text_beside_calls.chat.hermes.false_start_last.streamed.text_end_lost, received: text that ends early}

- reason: the reasoning parser removes `</think>` from a call's arguments
  releases: [0.32.0, 0.33.0, 0.34.0, 0.35.0, 0.36.0]
  failures:
  - {code: reasoning_split.chat.hermes.end_inside_call.unary.arguments, received: a call with a part missing}

- reason: the reasoning parser removes `</think>` from a call's arguments
  releases: [0.32.0]
  failures:
  - {code: reasoning_split.chat.qwen_xml.end_inside_call.unary.arguments, received: a call with a part missing}

- reason: a stream ends a malformed call with the finish reason `tool_calls`
  releases: [0.32.0, 0.33.0, 0.34.0, 0.35.0, 0.36.0]
  failures:
  - {code: malformed_calls.chat.hermes.bad_json.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.hermes.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.hermes.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.hermes.unfinished.streamed.not_json, received: a call from the script}

- reason: a stream ends a malformed call with the finish reason `tool_calls`
  releases: [0.32.0]
  failures:
  - {code: malformed_calls.chat.qwen_xml.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.qwen_xml.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.qwen_xml.unfinished.streamed.not_json, received: a call from the script}

- reason: it passes off a call that the model left unfinished as complete
  releases: [0.32.0]
  failures:
  - {code: malformed_calls.chat.qwen_xml.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.qwen_xml.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.qwen_xml.unfinished.unary.passed_off, received: a call from the script}

- reason: it passes off a call that the budget has cut as complete
  releases: [0.32.0]
  failures:
  - {code: cut_calls.chat.glm.before_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.glm.in_name.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.glm.in_second_call.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.glm.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.qwen_xml.before_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.qwen_xml.in_closing.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.qwen_xml.in_name.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.qwen_xml.in_second_call.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.qwen_xml.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.messages.glm.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.messages.qwen_xml.in_value.unary.passed_off, received: a call from the script}

- reason: its grammar allows white space around a value between tags, and its parser keeps that
  releases: [0.32.0]
  failures:
  - {code: tool_choice.chat.glm.streamed.padded, received: a call from the script}
  - {code: tool_choice.chat.glm.unary.padded, received: a call from the script}
  - {code: tool_choice.chat.qwen_xml.streamed.padded, received: a call from the script}
  - {code: tool_choice.chat.qwen_xml.unary.padded, received: a call from the script}
  - {code: tool_choice.messages.glm.streamed.padded, received: a call from the script}
  - {code: tool_choice.messages.glm.unary.padded, received: a call from the script}
  - {code: tool_choice.messages.qwen_xml.streamed.padded, received: a call from the script}
  - {code: tool_choice.messages.qwen_xml.unary.padded, received: a call from the script}
  - {code: tool_choice.responses.glm.streamed.padded, received: a call from the script}
  - {code: tool_choice.responses.glm.unary.padded, received: a call from the script}
  - {code: tool_choice.responses.qwen_xml.streamed.padded, received: a call from the script}
  - {code: tool_choice.responses.qwen_xml.unary.padded, received: a call from the script}

- reason: with no tool parser, Responses accepts a tool choice and ignores it
  releases: [0.32.0]
  parrot: false
  failures:
  - {code: tool_choice.responses.named.unary.no_call, received: text}
  - {code: tool_choice.responses.named.streamed.no_call, received: text}
  - {code: tool_choice.responses.required.unary.no_call, received: text}
  - {code: tool_choice.responses.required.streamed.no_call, received: text}

- reason: /tokenize leaves out the `reasoning_content` of an earlier turn, which chat renders
  releases: [0.32.0, 0.33.0, 0.34.0, 0.35.0, 0.36.0]
  failures:
  - {code: generated_counts.tokenize_chat.messages.assistant, received: count is too low}

- reason: Responses refuses null for a field whose schema allows it
  releases: [0.32.0, 0.33.0, 0.34.0, 0.35.0, 0.36.0]
  failures:
  - {code: generated_defaults.responses.background, received: status}
  - {code: generated_defaults.responses.truncation, received: status}

- reason: it answers HTTP 500 where `allowed_token_ids` leaves JSON mode no token
  releases: [0.32.0, 0.33.0, 0.34.0, 0.35.0, 0.36.0]
  failures:
  - {code: generated_errors.chat.allowed_token_ids, received: 'error: Internal server error'}

- reason: Responses answers HTTP 500 to a history with an empty assistant item
  releases: [0.32.0, 0.33.0]
  until: 0.34.0
  failures:
  - {code: generated_errors.responses.input.assistant, received: 'error: list index out of range'}

- reason: Responses answers HTTP 500 to a history with a refusal
  releases: [0.32.0, 0.33.0, 0.34.0, 0.35.0, 0.36.0]
  failures:
  - {code: generated_errors.responses.input.assistant, received: 'error: ''ResponseOutputRefusal'' object has no attribute ''text'''}

- reason: it answers HTTP 500 to `structured_outputs` that is no object
  releases: [0.32.0, 0.33.0, 0.34.0, 0.35.0, 0.36.0]
  failures:
  - {code: generated_errors.chat.structured_outputs, received: 'error: ''str'' object has no attribute ''get'''}
  - {code: generated_errors.completion.structured_outputs, received: 'error: ''str'' object has no attribute ''get'''}

- reason: only a streamed response gives its reasoning item a status
  releases: [0.32.0, 0.33.0, 0.34.0, 0.35.0, 0.36.0]
  failures:
  - {code: generated_streams.responses.reasoning_scene, received: output.status}
  - {code: generated_streams.responses.reasoning, received: output.status}
  - {code: generated_streams.responses.chat_template_kwargs, received: output.status}

- reason: only a streamed response gives its reasoning item a status
  releases: [0.32.0, 0.36.0]
  failures:
  - {code: generated_streams.responses.qwen_xml.reasoning_call_scene, received: output.status}
  - {code: generated_streams.responses.glm.reasoning_call_scene, received: output.status}

- reason: only a stream has an item of white space before a call
  releases: [0.32.0, 0.33.0, 0.34.0, 0.35.0, 0.36.0]
  failures:
  - {code: generated_streams.messages.hermes.reasoning_call_scene, received: content.length}
  - {code: generated_streams.responses.hermes.reasoning_call_scene, received: output.length}

- reason: only a stream has an item of white space before a call
  releases: [0.32.0, 0.36.0]
  failures:
  - {code: generated_streams.messages.qwen_xml.calls_scene, received: content.length}
  - {code: generated_streams.responses.qwen_xml.calls_scene, received: output.length}

- reason: with `echo`, only a streamed completion has `prompt_token_ids`
  releases: [0.32.0, 0.33.0, 0.34.0, 0.35.0, 0.36.0]
  failures:
  - {code: generated_streams.completion.echo, received: choices.prompt_token_ids.length}

- reason: with speculation on a CPU, /generative_scoring kills the engine
  releases: [0.32.0]
  until: '0.33'
  setting: speculation
  failures:
  - {code: generated_errors.scoring.text_scene, received: 'the server died: RuntimeError: shape mismatch'}

- reason: with speculation, a streamed response with `logit_bias` breaks its connection
  releases: [0.32.0]
  until: '0.33'
  setting: speculation
  failures:
  - {code: generated_errors.responses.logit_bias, received: a broken connection}

- reason: the Rust frontend gives the bytes of U+FFFD for a token that is part of a character
  releases: [0.36.0]
  setting: rust_frontend
  failures:
  - {code: logprobs.chat.unary_accents_bytes, received: text from the script}
  - {code: logprobs.chat.streamed_accents_bytes, received: text from the script}

- reason: the Rust frontend ends a malformed call with the finish reason `tool_calls`
  releases: [0.36.0]
  setting: rust_frontend
  failures:
  - {code: malformed_calls.chat.hermes.unfinished.unary.not_json, received: a call from the script}
  - {code: malformed_calls.chat.hermes.bad_json.unary.not_json, received: a call from the script}
  - {code: malformed_calls.responses.hermes.unfinished.unary.not_json, received: a call from the script}

- reason: the Rust frontend answers HTTP 500 on Messages where the model leaves a call unfinished
  releases: [0.36.0]
  setting: rust_frontend
  failures:
  - {code: malformed_calls.messages.hermes.unfinished.unary.http_500, received: 'error: Model returned invalid tool arguments'}

- reason: it loads an adapter of `lm_head`, and ignores its weights
  releases: [0.36.0]
  setting: lora
  failures:
  - {code: adapter_options.lm_head.accepted.face, received: another face of the dice}

- reason: with this grammar backend, a stream with a forced call is refused only after HTTP 200
  releases: [0.36.0]
  setting: guidance
  failures:
  - {code: tool_choice.chat.named.streamed.server, received: 'error: Invalid grammar specification'}
  - {code: tool_choice.chat.hermes.required.streamed.server, received: 'error: Invalid grammar specification'}
  - {code: tool_choice.chat.hermes.required_misfit.streamed.server, received: 'error: Invalid grammar specification'}
  - {code: tool_choice.chat.hermes.single.streamed.server, received: 'error: Invalid grammar specification'}
  - {code: tool_choice.responses.hermes.required.streamed.truncated, received: 'error: truncated'}
  - {code: tool_choice.responses.named.streamed.truncated, received: 'error: truncated'}
  - {code: tool_choice.messages.hermes.required.streamed.server, received: 'error: Invalid grammar specification'}
  - {code: tool_choice.messages.named.streamed.server, received: 'error: Invalid grammar specification'}

- reason: with this grammar backend, a stream with a forced call is refused only after HTTP 200
  releases: [0.36.0]
  setting: outlines
  failures:
  - {code: tool_choice.chat.named.streamed.server, received: 'error: Outlines structured outputs backend does not support structural_tag specifications'}
  - {code: tool_choice.chat.hermes.required.streamed.server, received: 'error: Outlines structured outputs backend does not support structural_tag specifications'}
  - {code: tool_choice.chat.hermes.required_misfit.streamed.server, received: 'error: Outlines structured outputs backend does not support structural_tag specifications'}
  - {code: tool_choice.chat.hermes.single.streamed.server, received: 'error: Outlines structured outputs backend does not support structural_tag specifications'}
  - {code: tool_choice.responses.hermes.required.streamed.truncated, received: 'error: truncated'}
  - {code: tool_choice.responses.named.streamed.truncated, received: 'error: truncated'}
  - {code: tool_choice.messages.hermes.required.streamed.server, received: 'error: Outlines structured outputs backend does not support structural_tag specifications'}
  - {code: tool_choice.messages.named.streamed.server, received: 'error: Outlines structured outputs backend does not support structural_tag specifications'}

- reason: with outlines, a stream in JSON mode is refused only after HTTP 200
  releases: [0.36.0]
  setting: outlines
  failures:
  - {code: json_mode.chat.server, received: 'error: Outlines structured outputs backend does not support json_object specifications'}
  - {code: json_mode.completion.server, received: 'error: Outlines structured outputs backend does not support json_object specifications'}
  - {code: json_mode.responses.truncated, received: 'error: truncated'}
  - {code: generated_errors.responses.json_scene, received: a broken connection}

- reason: with prompt embeddings on, /tokenize and chat render a turn with no content differently
  releases: [0.36.0]
  setting: more_routes
  failures:
  - {code: generated_counts.tokenize_chat.messages.content, received: count is too low}

- reason: a stream of tokens lacks the `model` and the `created` of the unary reply
  releases: [0.36.0]
  setting: more_routes
  failures:
  - {code: generated_streams.generate_tokens.text_scene, received: 'created, model'}

- reason: a stream of tokens lacks the `model` and the `created` of the unary reply
  releases: [0.36.0]
  setting: kv_connector
  failures:
  - {code: generated_streams.generate_tokens.text_scene, received: 'created, model'}

- reason: a stream of tokens lacks the `model` and the `created` of the unary reply
  releases: [0.36.0]
  setting: sleep_and_reload
  failures:
  - {code: generated_streams.generate_tokens.text_scene, received: 'created, model'}

- reason: its example connector ignores `cache_salt`
  releases: [0.36.0]
  setting: kv_connector
  failures:
  - {code: exact_scripts.cached.not_cold, received: too many}

- reason: with this grammar backend, a stream with a forced call is refused only after HTTP 200
  releases: [0.36.0]
  failures:
  - {code: explore.server.forced_call.stream.guidance, received: 'error: Invalid grammar specification'}
  - {code: explore.server.forced_call.stream.outlines, received: 'error: does not support structural_tag specifications'}
  - {code: explore.truncated.responses.forced_call.stream.guidance, received: 'error: truncated'}
  - {code: explore.truncated.responses.forced_call.stream.outlines, received: 'error: truncated'}

- reason: with outlines, a stream in JSON mode is refused only after HTTP 200
  releases: [0.36.0]
  failures:
  - {code: explore.server.json_mode.stream.outlines, received: 'error: does not support json_object specifications'}
  - {code: explore.truncated.responses.json_mode.stream.outlines, received: 'error: truncated'}

- reason: the model sees only white in a PNG of 16 bits
  releases: [0.32.0]
  parrot: false
  failures:
  - {code: media_formats.image.unary.16_bit_grey_png.misread, received: only white}

- reason: it drops what comes before the second keyframe of H.264 in MPEG-TS
  releases: [0.32.0]
  parrot: false
  failures:
  - {code: media_formats.video.unary.mpeg_ts.misread, received: less than was sent}

- reason: it takes only the first frames of some clips of variable rate
  releases: [0.32.0]
  parrot: false
  failures:
  - {code: media_formats.video.unary.variable_rate.misread, received: only the beginning}

- reason: of a clip of JPEG frames it takes the first 32, and drops the rest
  releases: [0.32.0]
  parrot: false
  failures:
  - {code: media_formats.video.unary.many_jpeg_frames.misread, received: only the beginning}

- reason: it accepts this option for a request's media, and ignores it
  releases: [0.32.0]
  parrot: false
  failures:
  - {code: media_options.image.unary.image_mean.misread, received: the same as without the option}
  - {code: media_options.video.unary.processor_fps.misread, received: the same as without the option}
  - {code: media_options.video.unary.processor_frames.misread, received: the same as without the option}
  - {code: media_options.video.unary.decoder_frames.misread, received: the same as without the option}

- reason: it does not scale integer samples in a container, so the model hears them far too loud
  releases: [0.32.0]
  parrot: false
  failures:
  - {code: media_formats.audio.unary.alac_in_mp4.misread, received: other content}
  - {code: media_formats.audio.unary.mono_flac_in_mp4.misread, received: other content}
  - {code: media_formats.transcription.unary.alac_in_mp4.misread, received: more than was sent}
  - {code: media_formats.transcription.unary.mono_flac_in_mp4.misread, received: more than was sent}

- reason: stereo integer samples in a container reach the model twice as long, at half the pitch
  releases: [0.32.0]
  parrot: false
  failures:
  - {code: media_formats.audio.unary.stereo_flac_in_mp4.misread, received: more than was sent}
  - {code: media_formats.audio.unary.stereo_pcm_in_matroska.misread, received: more than was sent}
  - {code: media_formats.transcription.unary.stereo_flac_in_mp4.misread, received: more than was sent}

- reason: it marks a transcription's `prompt` with a token that Whisper does not have
  releases: [0.32.0]
  until: 0.36.0
  parrot: false
  failures:
  - {code: media_content.transcription.unary.prompted.misread, received: less than was sent}

- reason: where a step gives several tokens, a streamed response counts too few tokens of reasoning
  releases: [0.32.0, 0.36.0]
  failures:
  - {code: generated_streams.responses.reasoning, received: 'output.status, usage.output_tokens_details.reasoning_tokens'}
  - {code: generated_streams.responses.chat_template_kwargs, received: 'output.status, usage.output_tokens_details.reasoning_tokens'}

- reason: the Rust frontend refuses a request with the built-in tool `web_search`, which Codex sends
  releases: [0.36.0]
  setting: rust_frontend
  failures:
  - {code: agent_requests.responses.web_search.http_400, received: 'error: Failed to deserialize the JSON body into the target type'}

- reason: a transcription with `stream_include_usage=false` is refused, as if that were true
  releases: [0.32.0, 0.36.0]
  parrot: false
  failures:
  - {code: generated_defaults.translation.stream_include_usage, received: status}
  - {code: generated_defaults.transcription.stream_include_usage, received: status}
  - {code: generated_defaults.translation.stream_continuous_usage_stats, received: status}
  - {code: generated_defaults.transcription.stream_continuous_usage_stats, received: status}

- reason: an empty transcript in `verbose_json` gets 500
  releases: [0.32.0, 0.36.0]
  parrot: false
  failures:
  - {code: generated_errors.translation.response_format, received: 'error: tuple index out of range'}
  - {code: generated_errors.transcription.response_format, received: 'error: tuple index out of range'}
