# The known defects of sglang, written by `servegate accept --defects`.

- reason: Responses takes 2 tokens off `max_output_tokens`, and refuses a budget of 1
  releases: [0.5.23]
  until: 1.0.1
  failures:
  - {code: budgets.responses.streamed.cut.short, received: too few}
  - {code: budgets.responses.streamed.one_token.error, received: 'error: max_new_tokens must be at least *, got *.'}
  - {code: budgets.responses.unary.cut.short, received: too few}
  - {code: every_cut.responses.streamed.end_token.text, received: text that ends early}
  - {code: every_cut.responses.streamed.first_character.error, received: 'error: max_new_tokens must be at least *, got *.'}
  - {code: every_cut.responses.streamed.later.count, received: too few}
  - {code: every_cut.responses.streamed.later.text, received: text that ends early}
  - {code: every_cut.responses.unary.end_token.text, received: text that ends early}
  - {code: every_cut.responses.unary.later.count, received: too few}
  - {code: every_cut.responses.unary.later.text, received: text that ends early}
  - {code: mistakes.responses.http_400, received: 'error: max_new_tokens must be at least *, got *.'}
  - {code: dice.responses.cold_count, received: text from the script}
  - {code: dice.responses.top_p_count, received: text from the script}

- reason: a message that a stop sequence ended says `end_turn`
  releases: [0.5.23, 1.0.1]
  failures:
  - {code: stop_strings.messages.streamed.stopped.says_end_turn, received: end_turn}
  - {code: stop_strings.messages.unary.stopped.says_end_turn, received: end_turn}

- reason: with `n`, the chunks of one stream have several ids
  releases: [0.5.23, 1.0.1]
  failures:
  - {code: stream_form.chat.several_ids, received: its chunks have several ids}
  - {code: stream_form.completion.several_ids, received: its chunks have several ids}

- reason: a streamed prompt beyond the context gets 200 and then an error, on Responses and Messages
  releases: [0.5.23]
  failures:
  - {code: too_long.messages.streamed.server, received: 'error: The input (* tokens) is longer than the model''s context length (* tokens).'}
  - {code: too_long.responses.streamed.server, received: 'error: The input (* tokens) is longer than the model''s context length (* tokens).'}

- reason: it accepts `seed`, and ignores it unless it runs with `--enable-deterministic-inference`
  releases: [0.5.23]
  until: 1.0.1
  failures:
  - {code: seeds.chat.not_repeated, received: text from the script}
  - {code: seeds.completion.not_repeated, received: text from the script}

- reason: its grammar lets a raw control character into a string of bounded length
  thread: https://github.com/mlc-ai/xgrammar/issues/800
  releases: [0.5.23, 1.0.1]
  failures:
  - {code: json_schema.chat.streamed_control_character, received: JSON with that fault}
  - {code: json_schema.chat.unary_control_character, received: JSON with that fault}

- reason: a stream ends an unfinished call with the finish reason `tool_calls`
  releases: [0.5.23, 1.0.1]
  failures:
  - {code: malformed_calls.chat.hermes.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.hermes.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.hermes.unfinished.streamed.not_json, received: a call from the script}

- reason: with tools, a stream loses the end of an answer that only begins like a call's marker
  releases: [0.5.23, 1.0.1]
  failures:
  - {code: text_beside_calls.chat.hermes.false_start_last.streamed.text_end_lost, received: text that ends early}

- reason: a named tool choice lets the model call any tool
  releases: [0.5.23, 1.0.1]
  failures:
  - {code: tool_choice.chat.named.streamed.other_tool, received: a call from the script}
  - {code: tool_choice.messages.named.streamed.other_tool, received: a call from the script}
  - {code: tool_choice.responses.named.streamed.other_tool, received: a call from the script}

- reason: a named tool choice lets the model call any tool
  releases: [0.5.23]
  failures:
  - {code: tool_choice.chat.named.unary.other_tool, received: a call from the script}
  - {code: tool_choice.messages.named.unary.other_tool, received: a call from the script}
  - {code: tool_choice.responses.named.unary.other_tool, received: a call from the script}

- reason: it allows several Hermes calls though `parallel_tool_calls` is false
  releases: [0.5.23]
  failures:
  - {code: tool_choice.chat.hermes.single.streamed.several_calls, received: a call from the script}
  - {code: tool_choice.chat.hermes.single.unary.several_calls, received: a call from the script}

- reason: /tokenize and chat render a tool whose description is null differently
  releases: [1.0.1]
  failures:
  - {code: generated_counts.tokenize_chat.tools.function.description, received: count is too low}

- reason: 'Responses refuses `stream: null`, which its schema allows'
  releases: [1.0.1]
  failures:
  - {code: generated_defaults.responses.stream, received: status}

- reason: it answers HTTP 500 to a request that it should refuse
  releases: [1.0.1]
  failures:
  - {code: generated_errors.ollama_chat.messages, received: 'error: Internal Server Error'}
  - {code: generated_errors.generate.sampling_params, received: 'error: Internal Server Error'}
  - {code: generated_errors.separate_reasoning.reasoning_parser, received: 'error: Internal Server Error'}
  - {code: generated_errors.chat.response_format, received: 'error: Internal Server Error'}

- reason: a token id outside the vocabulary kills the scheduler
  releases: [1.0.1]
  failures:
  - {code: generated_errors.chat.input_ids, received: 'the server died: IndexError: index out of range in self'}
  - {code: generated_errors.generate.input_ids, received: 'the server died: IndexError: index out of range in self'}
  - {code: generated_errors.completion.prompt, received: 'the server died: IndexError: index out of range in self'}

- reason: a stream lacks the `metadata` of the unary reply
  releases: [1.0.1]
  failures:
  - {code: generated_streams.chat.text_scene, received: metadata.weight_versions.length}
  - {code: generated_streams.completion.text_scene, received: metadata.weight_versions.length}

- reason: only a stream that ends in a call has `matched_stop`
  releases: [1.0.1]
  failures:
  - {code: generated_streams.chat.hermes.call_scene, received: choices.matched_stop}
  - {code: generated_streams.chat.hermes.calls_scene, received: choices.matched_stop}
  - {code: generated_streams.chat.hermes.reasoning_call_scene, received: choices.matched_stop}

- reason: only a stream has an item of white space before a call
  releases: [1.0.1]
  failures:
  - {code: generated_streams.messages.hermes.reasoning_call_scene, received: content.length}
  - {code: generated_streams.responses.hermes.reasoning_call_scene, received: output.length}

- reason: a streamed prompt that is too long is refused only after HTTP 200
  releases: [1.0.1]
  failures:
  - {code: too_long.responses.streamed.server, received: 'error: Input length (* tokens) exceeds the maximum allowed length (* tokens). This model''s maximum context *'}
  - {code: too_long.messages.streamed.server, received: 'error: Input length (* tokens) exceeds the maximum allowed length (* tokens). This model''s maximum context *'}

- reason: '`custom_labels` that the server was not started with kills it'
  releases: [1.0.1]
  failures:
  - {code: generated_errors.generate.custom_labels, received: 'the server died: ValueError: Incorrect label names'}

- reason: it ignores an adapter's `v_proj` unless that has `q_proj` too
  releases: [1.0.1]
  setting: lora
  failures:
  - {code: adapter_options.v_proj_alone.accepted.face, received: another face of the dice}

- reason: it loads an adapter with this option of PEFT's, and ignores the option
  releases: [1.0.1]
  setting: lora
  failures:
  - {code: adapter_options.rslora.accepted.scale, received: another logprob}
  - {code: adapter_options.alpha_pattern.accepted.scale, received: another logprob}
  - {code: adapter_options.lora_bias.accepted.scale, received: another logprob}
  - {code: adapter_options.modules_to_save.accepted.scale, received: another logprob}

- reason: Responses ignores the adapter that `model` names
  releases: [1.0.1]
  setting: lora
  failures:
  - {code: adapters.responses.alone.face, received: another face of the dice}

- reason: an adapter for a model of another width is loaded, and kills the server
  releases: [1.0.1]
  setting: lora
  failures:
  - {code: alive, received: 'in unfit_adapters: AssertionError: LoRA buffer shape torch.Size([*]) does not match weight shape torch.Size([*]).'}

- reason: with llguidance, a forced call is not forced
  releases: [1.0.1]
  setting: guidance
  failures:
  - {code: tool_choice.chat.named.unary.no_call, received: text from the script}
  - {code: tool_choice.chat.named.streamed.no_call, received: text from the script}
  - {code: tool_choice.chat.hermes.required.unary.no_call, received: text from the script}
  - {code: tool_choice.chat.hermes.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.responses.hermes.required.unary.no_call, received: text from the script}
  - {code: tool_choice.responses.hermes.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.messages.hermes.required.unary.no_call, received: text from the script}
  - {code: tool_choice.messages.hermes.required.streamed.no_call, received: text from the script}

- reason: with llguidance, a call's grammar can allow no token, and the request fails
  releases: [1.0.1]
  setting: guidance
  failures:
  - {code: tool_choice.chat.hermes.single.unary.http_500, received: 'error: Grammar accept_token failed'}
  - {code: tool_choice.chat.hermes.single.streamed.server, received: 'error: Grammar accept_token failed'}

- reason: with outlines, a stream with a forced call is refused only after HTTP 200
  releases: [1.0.1]
  setting: outlines
  failures:
  - {code: tool_choice.chat.named.streamed.server, received: 'error: Failed to compile structural_tag grammar'}
  - {code: tool_choice.chat.hermes.required.streamed.server, received: 'error: Failed to compile structural_tag grammar'}
  - {code: tool_choice.chat.hermes.required_misfit.streamed.server, received: 'error: Failed to compile structural_tag grammar'}
  - {code: tool_choice.chat.hermes.single.streamed.server, received: 'error: Failed to compile structural_tag grammar'}
  - {code: tool_choice.responses.hermes.required.streamed.server, received: 'error: Failed to compile structural_tag grammar'}
  - {code: tool_choice.responses.named.streamed.server, received: 'error: Failed to compile structural_tag grammar'}
  - {code: tool_choice.messages.hermes.required.streamed.server, received: 'error: Failed to compile structural_tag grammar'}
  - {code: tool_choice.messages.named.streamed.server, received: 'error: Failed to compile structural_tag grammar'}

- reason: an empty `rid` for several inputs gets 500
  releases: [1.0.1]
  setting: embedding
  failures:
  - {code: generated_errors.embedding.rid, received: 'error: Internal server error'}

- reason: the model sees only white in a PNG of 16 bits
  releases: [1.0.1]
  parrot: false
  failures:
  - {code: media_formats.image.unary.16_bit_grey_png.misread, received: only white}

- reason: the model sees the colours that transparency hides
  releases: [1.0.1]
  parrot: false
  failures:
  - {code: media_formats.image.unary.alpha_in_png.misread, received: the colours that transparency hides}
  - {code: media_formats.image.unary.alpha_in_webp.misread, received: the colours that transparency hides}
  - {code: media_formats.image.unary.alpha_in_grey_png.misread, received: the colours that transparency hides}
  - {code: media_formats.image.unary.transparent_palette.misread, received: the colours that transparency hides}
  - {code: media_formats.image.unary.transparent_gif.misread, received: the colours that transparency hides}

- reason: its counting routes leave out the tokens of media
  releases: [1.0.1]
  parrot: false
  failures:
  - {code: generated_counts.count_tokens.image_scene, received: input_tokens is too low}
  - {code: generated_counts.tokenize_chat.image_scene, received: count is too low}
  - {code: generated_counts.tokenize_chat.audio_scene, received: count is too low}

- reason: /generate answers an empty object for its media with 500
  releases: [1.0.1]
  parrot: false
  failures:
  - {code: generated_errors.generate.image_data, received: 'error: Internal Server Error'}
  - {code: generated_errors.generate.audio_data, received: 'error: Internal Server Error'}
  - {code: generated_errors.generate.video_data, received: 'error: Internal Server Error'}

- reason: two sounds in one request kill the server
  releases: [1.0.1]
  parrot: false
  failures:
  - {code: generated_errors.chat.messages.content, received: 'the server died: AttributeError: ''MultimodalDataItem'' object has no attribute ''audio_feature_lens'''}
  - {code: alive, received: 'in media_order: AttributeError: ''MultimodalDataItem'' object has no attribute ''audio_feature_lens'''}
  - {code: alive, received: 'in media_reuse: AttributeError: ''MultimodalDataItem'' object has no attribute ''audio_feature_lens'''}

- reason: transcriptions that fill one step of prefill together kill the server
  releases: [1.0.1]
  parrot: false
  failures:
  - {code: alive, received: 'in media_batches: AssertionError: Expected *, got *'}
  - {code: alive, received: 'AssertionError: Expected *, got *'}

- reason: it puts a label of its own before the text of a `developer` turn
  releases: [1.0.1]
  failures:
  - {code: agent_prompts.responses.developer.added, received: its prompt has text that the request does not have}
  - {code: agent_prompts.responses.late_developer.added, received: its prompt has text that the request does not have}

- reason: it drops the tools in a `namespace`, so the model never learns of them
  releases: [1.0.1]
  failures:
  - {code: agent_prompts.responses.namespace.dropped, received: its text 2 of 2 did not reach the prompt}
