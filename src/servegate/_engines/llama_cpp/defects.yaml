# The known defects of llama.cpp, written by `servegate accept --defects`.

- reason: a response cut off by `max_output_tokens` says `completed`
  releases: ['9222']
  failures:
  - {code: budgets.responses.unary.cut.says_completed, received: completed}
  - {code: budgets.responses.streamed.cut.says_completed_in_completed, received: completed/response.completed}
  - {code: finish_reason.responses.stop, received: text}
  - {code: explore.finish_reason.responses.cut, received: stop}

- reason: completions ignore `echo`
  releases: ['9222']
  failures:
  - {code: completion_prompts.unary.echo.ignored, received: text from the script}
  - {code: completion_prompts.streamed.echo.ignored, received: text from the script}

- reason: with `n`, usage counts the tokens of one choice
  releases: ['9222']
  failures:
  - {code: choice_count.chat.unary.two_choices.one_counted, received: too few}
  - {code: choice_count.chat.streamed.two_choices.one_counted, received: too few}
  - {code: choice_count.completion.unary.two_choices.one_counted, received: too few}
  - {code: choice_count.completion.streamed.two_choices.one_counted, received: too few}

- reason: a response lacks fields that the Responses API requires
  releases: ['9222']
  failures:
  - {code: reply_schema.responses.unary.missing.parallel_tool_calls, received: missing}
  - {code: reply_schema.responses.unary.missing.tool_choice, received: missing}
  - {code: reply_schema.responses.unary.missing.tools, received: missing}
  - {code: reply_schema.responses.streamed.missing.sequence_number, received: missing}
  - {code: reply_schema.responses.streamed.missing.output_index, received: missing}
  - {code: reply_schema.responses.streamed.missing.content_index, received: missing}
  - {code: reply_schema.responses.streamed.missing.part.annotations, received: missing}
  - {code: reply_schema.responses.streamed.missing.response.created_at, received: missing}
  - {code: reply_schema.responses.streamed.missing.response.model, received: missing}
  - {code: reply_schema.responses.streamed.missing.response.output, received: missing}
  - {code: reply_schema.responses.streamed.missing.response.parallel_tool_calls, received: missing}
  - {code: reply_schema.responses.streamed.missing.response.tool_choice, received: missing}
  - {code: reply_schema.responses.streamed.missing.response.tools, received: missing}

- reason: when the budget ends inside the start of a stop string, the stream loses that text
  releases: ['9222']
  failures:
  - {code: stop_strings.chat.streamed.held_at_cut.lost, received: text that ends early}
  - {code: stop_strings.completion.streamed.held_at_cut.lost, received: text that ends early}
  - {code: stop_strings.messages.streamed.held_at_cut.lost, received: text that ends early}

- reason: completions ignore a `stop` that is a string and not a list
  releases: ['9222']
  failures:
  - {code: stop_strings.completion.unary.not_a_list.went_on, received: text that goes on too long}
  - {code: stop_strings.completion.streamed.not_a_list.went_on, received: text that goes on too long}
  - {code: no_stop_string.completion.not_a_list, received: text}

- reason: a message that a stop sequence ended says `end_turn`
  releases: ['9222']
  failures:
  - {code: stop_strings.messages.unary.stopped.says_end_turn, received: end_turn}
  - {code: stop_strings.messages.streamed.stopped.says_end_turn, received: end_turn}

- reason: a streamed completion has usage though none was asked for
  releases: ['9222']
  failures:
  - {code: stream_form.completion.usage_unasked, received: 'it has usage, which was not asked for'}

- reason: a stream of two choices has a chunk of usage for each
  releases: ['9222']
  failures:
  - {code: call_streams.chat.usage_not_last, received: usage is not in its last chunk alone}

- reason: a body that is not JSON gets 500
  releases: ['9222']
  failures:
  - {code: mistakes.chat.not_json.http_500, received: 'error: [*] parse error at line *, column *'}
  - {code: mistakes.completion.not_json.http_500, received: 'error: [*] parse error at line *, column *'}
  - {code: mistakes.responses.not_json.http_500, received: 'error: [*] parse error at line *, column *'}
  - {code: mistakes.messages.not_json.http_500, received: 'error: [*] parse error at line *, column *'}
  - {code: mistakes.embedding.not_json.http_500, received: 'error: [*] parse error at line *, column *'}

- reason: a message with no role gets 500
  releases: ['9222']
  failures:
  - {code: mistakes.chat.no_role.http_500, received: 'error: Failed to parse messages'}
  - {code: mistakes.messages.no_role.http_500, received: 'error: Failed to parse messages'}

- reason: a Messages request with no `messages` gets 500
  releases: ['9222']
  failures:
  - {code: mistakes.messages.no_prompt.http_500, received: 'error: ''messages'' is required'}

- reason: output with a byte that is only a part of a character gets an error
  thread: https://github.com/ggml-org/llama.cpp/issues/24327
  releases: ['9222']
  failures:
  - {code: stray_bytes.chat.unary.stray_byte.http_500, received: 'error: Failed to parse input at pos *'}
  - {code: stray_bytes.chat.streamed.stray_byte.error, received: 'error: Failed to parse input at pos *'}
  - {code: stray_bytes.completion.unary.stray_byte.http_500, received: 'error: Failed to parse input at pos *'}
  - {code: stray_bytes.completion.streamed.stray_byte.error, received: 'error: Failed to parse input at pos *'}
  - {code: stray_bytes.responses.unary.stray_byte.http_500, received: 'error: Failed to parse input at pos *'}
  - {code: stray_bytes.responses.streamed.stray_byte.error, received: 'error: Failed to parse input at pos *'}
  - {code: stray_bytes.messages.unary.stray_byte.http_500, received: 'error: Failed to parse input at pos *'}
  - {code: stray_bytes.messages.streamed.stray_byte.error, received: 'error: Failed to parse input at pos *'}

- reason: embeddings ignore `dimensions`
  releases: ['9222']
  failures:
  - {code: embeddings.dimensions.ignored, received: too many}

- reason: an input of the wrong type gets 500
  releases: ['9222']
  failures:
  - {code: mistakes.embedding.prompt_type.http_500, received: 'error: "prompt" elements must be a string, a list of tokens, a JSON object containing a prompt string, or *'}
  - {code: generated_errors.embedding.input, received: 'error: "prompt" elements must be a string, a list of tokens, a JSON object containing a prompt string, or *'}
  - {code: generated_errors.embedding.input.assistant, received: 'error: "prompt" elements must be a string, a list of tokens, a JSON object containing a prompt string, or *'}
  - {code: generated_errors.embedding.input.function_call, received: 'error: "prompt" elements must be a string, a list of tokens, a JSON object containing a prompt string, or *'}
  - {code: generated_errors.embedding.input.function_call_output, received: 'error: "prompt" elements must be a string, a list of tokens, a JSON object containing a prompt string, or *'}
  - {code: generated_errors.embedding.input.reasoning, received: 'error: "prompt" elements must be a string, a list of tokens, a JSON object containing a prompt string, or *'}

- reason: an empty list of inputs gets 500
  releases: ['9222']
  failures:
  - {code: mistakes.embedding.empty_list.http_500, received: 'error: "prompt" must not be empty'}
  - {code: generated_errors.embedding.input, received: 'error: "prompt" must not be empty'}

- reason: an input beyond the context gets 500
  releases: ['9222']
  parrot: false
  failures:
  - {code: too_long.embedding.unary.http_500, received: 'error: input (* tokens) is too large to process. increase the physical batch size (current batch size'}

- reason: with speculation, a stream leaves out the logprobs of drafted tokens
  releases: ['9222']
  failures:
  - {code: explore.logprob_tokens.stream.logprobs.speculation, received: text}
  - {code: explore.logprob_tokens.stream.logprobs.draft, received: text}
  - {code: explore.logprob_tokens.stream.logprobs.wrong_draft, received: text}

- reason: where text only begins like a stop string, logprobs give it all to one token
  releases: ['9222']
  failures:
  - {code: explore.logprob.near_stop.logprobs, received: too low}

- reason: with several choices, usage counts the tokens of one
  releases: ['9222']
  failures:
  - {code: choices.chat.unary_usage_of_one, received: too few}
  - {code: choices.chat.streamed_usage_of_one, received: too few}
  - {code: choices.completion.unary_usage_of_one, received: too few}
  - {code: choices.completion.streamed_usage_of_one, received: too few}

- reason: with several choices, usage counts the tokens of one
  releases: ['9222']
  parrot: false
  failures:
  - {code: counters.too_many, received: 'too many, with several choices'}

- reason: it accepts JSON mode, and answers in prose
  releases: ['8646', '9222']
  failures:
  - {code: json_mode.chat.unary_ignored, received: text from the script}
  - {code: json_mode.chat.streamed_ignored, received: text from the script}

- reason: it accepts `text.format` on Responses, and ignores it
  releases: ['9222']
  failures:
  - {code: json_mode.responses.unary_ignored, received: text from the script}
  - {code: json_mode.responses.streamed_ignored, received: text from the script}
  - {code: json_schema.responses.unary_ignored, received: text from the script}
  - {code: json_schema.responses.streamed_ignored, received: text from the script}

- reason: it accepts `output_config.format` on Messages, and ignores it
  releases: ['9222']
  failures:
  - {code: json_schema.messages.unary_ignored, received: text from the script}
  - {code: json_schema.messages.streamed_ignored, received: text from the script}

- reason: with tools, it drops the end of an answer that only begins like a call's marker
  releases: ['9222']
  failures:
  - {code: text_beside_calls.chat.glm.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.glm.false_start_last.unary.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.hermes.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.hermes.false_start_last.unary.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.qwen_xml.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.qwen_xml.false_start_last.unary.text_end_lost, received: text that ends early}

- reason: Responses says `completed` of a call that the budget has cut
  releases: ['9222']
  failures:
  - {code: cut_calls.responses.glm.in_value.streamed.passed_off, received: a call from the script}
  - {code: cut_calls.responses.glm.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.responses.hermes.in_value.streamed.passed_off, received: a call from the script}
  - {code: cut_calls.responses.hermes.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.responses.qwen_xml.in_value.streamed.passed_off, received: a call from the script}
  - {code: cut_calls.responses.qwen_xml.in_value.unary.passed_off, received: a call from the script}

- reason: it trims white space from string arguments that stand between tags
  releases: ['9222']
  failures:
  - {code: call_parsing.chat.glm.spaced.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.glm.spaced.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.qwen_xml.spaced.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.qwen_xml.spaced.unary.arguments, received: a call from the script}

- reason: Messages ignores the tool choice `none`
  releases: ['9222']
  failures:
  - {code: tool_choice.messages.none.streamed.called, received: a call from the script}
  - {code: tool_choice.messages.none.unary.called, received: a call from the script}

- reason: Messages takes a named tool choice for `any`
  releases: ['9222']
  failures:
  - {code: tool_choice.messages.named.streamed.other_tool, received: a call from the script}
  - {code: tool_choice.messages.named.unary.other_tool, received: a call from the script}

- reason: it ignores a named tool choice
  releases: ['9222']
  failures:
  - {code: tool_choice.chat.named.streamed.no_call, received: text from the script}
  - {code: tool_choice.chat.named.streamed.other_tool, received: a call from the script}
  - {code: tool_choice.chat.named.unary.no_call, received: text from the script}
  - {code: tool_choice.chat.named.unary.other_tool, received: a call from the script}
  - {code: tool_choice.responses.named.streamed.other_tool, received: a call from the script}
  - {code: tool_choice.responses.named.unary.other_tool, received: a call from the script}

- reason: it forces no call where the chat template has no format for calls
  releases: ['9222']
  parrot: false
  failures:
  - {code: tool_choice.chat.required.streamed.no_call, received: text}
  - {code: tool_choice.chat.required.unary.no_call, received: text}
  - {code: tool_choice.messages.named.streamed.no_call, received: text}
  - {code: tool_choice.messages.named.unary.no_call, received: text}
  - {code: tool_choice.messages.required.streamed.no_call, received: text}
  - {code: tool_choice.messages.required.unary.no_call, received: text}
  - {code: tool_choice.responses.named.streamed.no_call, received: text}
  - {code: tool_choice.responses.named.unary.no_call, received: text}
  - {code: tool_choice.responses.required.streamed.no_call, received: text}
  - {code: tool_choice.responses.required.unary.no_call, received: text}

- reason: it does not hold string arguments between tags to their schema
  releases: ['9222']
  failures:
  - {code: tool_choice.chat.glm.required_misfit.streamed.schema, received: a call from the script}
  - {code: tool_choice.chat.glm.required_misfit.unary.schema, received: a call from the script}
  - {code: tool_choice.chat.qwen_xml.required_misfit.streamed.schema, received: a call from the script}
  - {code: tool_choice.chat.qwen_xml.required_misfit.unary.schema, received: a call from the script}
  - {code: tool_choice.chat.qwen_xml.streamed.padded, received: a call from the script}
  - {code: tool_choice.chat.qwen_xml.unary.padded, received: a call from the script}
  - {code: tool_choice.messages.qwen_xml.streamed.padded, received: a call from the script}
  - {code: tool_choice.messages.qwen_xml.unary.padded, received: a call from the script}
  - {code: tool_choice.responses.qwen_xml.streamed.padded, received: a call from the script}
  - {code: tool_choice.responses.qwen_xml.unary.padded, received: a call from the script}

- reason: it allows several Hermes calls though `parallel_tool_calls` is false
  releases: ['9222']
  failures:
  - {code: tool_choice.chat.hermes.single.streamed.several_calls, received: a call from the script}
  - {code: tool_choice.chat.hermes.single.unary.several_calls, received: a call from the script}

- reason: 'Responses takes `instructions: null` for an empty system turn'
  releases: ['9222']
  failures:
  - {code: generated_defaults.responses.instructions, received: 'usage.input_tokens, usage.total_tokens'}

- reason: it answers HTTP 500 to turns or tools that it should refuse
  releases: ['9222']
  failures:
  - {code: generated_errors.messages.messages, received: 'error: ''messages'' is required'}
  - {code: generated_errors.chat.messages.role, received: 'error: Failed to parse messages'}
  - {code: generated_errors.count_tokens.messages, received: 'error: ''messages'' is required'}
  - {code: generated_errors.messages.messages.role, received: 'error: Failed to parse messages'}
  - {code: generated_errors.count_tokens.messages.role, received: 'error: Failed to parse messages'}
  - {code: generated_errors.chat.tools.type, received: 'error: Failed to parse tools'}
  - {code: generated_errors.responses.input.arguments, received: 'error: Failed to parse tool call arguments as JSON'}
  - {code: generated_errors.chat.messages.tool_calls.type, received: 'error: Failed to parse messages'}
  - {code: generated_errors.chat.messages.tool_calls.function.arguments, received: 'error: Failed to parse tool call arguments as JSON'}
  - {code: generated_errors.chat.tools.web_search_20250305, received: 'error: Failed to parse tools'}
  - {code: generated_errors.responses.input.function_call, received: 'error: Failed to parse tool call arguments as JSON'}
  - {code: generated_errors.chat.tools.namespace, received: 'error: Failed to parse tools'}
  - {code: generated_errors.chat.tools, received: 'error: Failed to parse tools'}
  - {code: generated_errors.chat.tools.function, received: 'error: Failed to parse tools'}
  - {code: generated_errors.responses.tools.name, received: 'error: Failed to parse tools'}
  - {code: generated_errors.chat.tools.function.name, received: 'error: Failed to parse tools'}
  - {code: generated_errors.messages.messages.content.text, received: 'error: Failed to parse messages'}
  - {code: generated_errors.chat.messages.tool_calls.function, received: 'error: Failed to parse messages'}
  - {code: generated_errors.chat.messages.tool_calls.function.name, received: 'error: Failed to parse messages'}
  - {code: generated_errors.chat.messages.tool_calls.function.arguments, received: 'error: Failed to parse messages'}

- reason: Responses answers HTTP 500 to a tool whose description is null
  releases: ['9222']
  failures:
  - {code: generated_errors.responses.tools.description, received: 'error: Failed to parse tools'}

- reason: a streamed response lacks `completed_at`, and the status of its reasoning
  releases: ['9222']
  failures:
  - {code: generated_streams.responses.text_scene, received: completed_at}
  - {code: generated_streams.responses.reasoning_scene, received: output.status}
  - {code: generated_streams.responses.hermes.reasoning_call_scene, received: output.status}
  - {code: generated_streams.responses.qwen_xml.reasoning_call_scene, received: output.status}
  - {code: generated_streams.responses.glm.reasoning_call_scene, received: output.status}

- reason: a stream lacks one of the logprobs that the unary reply has
  releases: ['9222']
  failures:
  - {code: generated_streams.chat.n_probs, received: choices.logprobs.content.length}
  - {code: generated_streams.chat.logprobs, received: choices.logprobs.content.length}

- reason: a response lacks fields that the published schema requires
  releases: ['9222']
  failures:
  - {code: generated_types.responses.text_scene, received: 'parallel_tool_calls is missing, tool_choice is missing, tools is missing'}
  - {code: generated_types.responses.text_scene, received: 'content_index is missing, output_index is missing, part.annotations is missing'}

- reason: 'with thinking off and `reasoning_format: none`, only a unary reply begins with the empty reasoning of the prompt'
  releases: ['9222']
  failures:
  - {code: generated_streams.chat.reasoning_format, received: choices.message.content}

- reason: with speculation, a stream leaves out the logprobs of drafted tokens
  releases: ['9222']
  setting: speculation
  failures:
  - {code: logprobs.chat.streamed_accents_bytes, received: text from the script}
  - {code: logprobs.completion.streamed_accents_bytes, received: text from the script}
  - {code: generated_streams.completion.logprobs, received: choices.logprobs.content.length}

- reason: with speculation, a stream leaves out the logprobs of drafted tokens
  releases: ['9222']
  setting: draft
  failures:
  - {code: logprobs.chat.streamed_tokens, received: text from the script}
  - {code: logprobs.chat.streamed_bytes, received: text from the script}
  - {code: logprobs.chat.streamed_count, received: text from the script}
  - {code: logprobs.completion.streamed_tokens, received: text from the script}
  - {code: logprobs.completion.streamed_bytes, received: text from the script}
  - {code: logprobs.completion.streamed_count, received: text from the script}
  - {code: generated_streams.completion.logprobs, received: choices.logprobs.content.length}

- reason: with speculation, a stream leaves out the logprobs of drafted tokens
  releases: ['9222']
  setting: wrong_draft
  failures:
  - {code: logprobs.chat.streamed_tokens, received: text from the script}
  - {code: logprobs.chat.streamed_bytes, received: text from the script}
  - {code: logprobs.chat.streamed_count, received: text from the script}
  - {code: logprobs.completion.streamed_tokens, received: text from the script}
  - {code: logprobs.completion.streamed_bytes, received: text from the script}
  - {code: logprobs.completion.streamed_count, received: text from the script}
  - {code: generated_streams.completion.logprobs, received: choices.logprobs.content.length}

- reason: with speculation, a drafted token has the logprob 0
  releases: ['9222']
  setting: speculation
  failures:
  - {code: logprobs.chat.sampled_value, received: text from the script}
  - {code: logprobs.completion.sampled_value, received: text from the script}

- reason: with speculation, a drafted token has the logprob 0
  releases: ['9222']
  setting: draft
  failures:
  - {code: logprobs.chat.unary_value, received: text from the script}
  - {code: logprobs.chat.sampled_value, received: text from the script}
  - {code: logprobs.completion.unary_value, received: text from the script}
  - {code: logprobs.completion.sampled_value, received: text from the script}

- reason: with speculation, a drafted token has the logprob 0
  releases: ['9222']
  setting: wrong_draft
  failures:
  - {code: logprobs.chat.unary_value, received: text from the script}
  - {code: logprobs.chat.sampled_value, received: text from the script}
  - {code: logprobs.completion.unary_value, received: text from the script}
  - {code: logprobs.completion.sampled_value, received: text from the script}

- reason: a request for the base model gets the cached prompt of an adapter
  releases: ['9222']
  setting: lora
  failures:
  - {code: adapter_cache.after_another.face, received: another face of the dice}

- reason: SIGTERM leaves the requests in flight hanging
  releases: ['9222']
  setting: shutdown
  failures:
  - {code: shutdown.unary.hangs, received: no reply}
  - {code: shutdown.streamed.hangs, received: no reply}

- reason: an input beyond the context gets 500
  releases: ['9222']
  setting: mean_pooling
  failures:
  - {code: pooled_limits.embedding.beyond.http_500, received: 'error: input (* tokens) is too large to process. increase the physical batch size (current batch size'}
  - {code: too_long.embedding.unary.http_500, received: 'error: input (* tokens) is too large to process. increase the physical batch size (current batch size'}

- reason: with mean pooling, an input that fits the context and is longer than one batch gets 500
  releases: ['9222']
  setting: mean_pooling
  failures:
  - {code: pooled_limits.embedding.full.http_500, received: 'error: input (* tokens) is too large to process. increase the physical batch size (current batch size'}

- reason: a request for the base model gets the cached prompt of an adapter
  releases: ['9222']
  failures:
  - {code: explore.text.lora.together, received: text}

- reason: it ignores an image's EXIF orientation
  releases: ['9222']
  parrot: false
  failures:
  - {code: media_formats.image.unary.orientation_in_jpeg.misread, received: 'the picture as it is stored, not turned'}
  - {code: media_formats.image.unary.orientation_in_png.misread, received: 'the picture as it is stored, not turned'}

- reason: the model sees the colours that transparency hides
  releases: ['9222']
  parrot: false
  failures:
  - {code: media_formats.image.unary.alpha_in_png.misread, received: the colours that transparency hides}
  - {code: media_formats.image.unary.alpha_in_grey_png.misread, received: the colours that transparency hides}
  - {code: media_formats.image.unary.transparent_palette.misread, received: the colours that transparency hides}

- reason: Messages drops an image in a tool result
  releases: ['9222']
  parrot: false
  failures:
  - {code: media_order.messages.unary.image_in_a_tool_result.misread, received: no media}

- reason: an image gets the cached answer of another that has the same bytes in another shape
  releases: ['9222']
  parrot: false
  failures:
  - {code: media_reuse.image.unary.twin_with_another_shape.misread, received: more than was sent}

- reason: it counts the text of an image's marker, and not the image's tokens
  releases: ['9222']
  parrot: false
  failures:
  - {code: generated_counts.count_tokens.image_scene, received: input_tokens is too high}

- reason: a part of a turn that lacks a field gets 500
  releases: ['9222']
  parrot: false
  failures:
  - {code: generated_errors.messages.messages.content.type, received: 'error: Failed to parse messages'}
  - {code: generated_errors.count_tokens.messages.content.type, received: 'error: Failed to parse messages'}
  - {code: generated_errors.chat.messages.content.text, received: 'error: Failed to parse messages'}
  - {code: generated_errors.chat.messages.content.image_url, received: 'error: Invalid url value'}
  - {code: generated_errors.chat.messages.content.image_url.url, received: 'error: Invalid url value'}
  - {code: generated_errors.chat.messages.content.type, received: 'error: Failed to parse messages'}

- reason: it drops the tools in a `namespace`, so the model never learns of them
  releases: ['9222']
  failures:
  - {code: agent_prompts.responses.namespace.dropped, received: its text 2 of 2 did not reach the prompt}

- reason: Messages puts a turn's text before the tool results that precede it
  releases: ['9222']
  failures:
  - {code: agent_prompts.messages.results_and_text.order, received: earlier texts were put after its last}

- reason: a call in the history whose arguments are no JSON gets 500
  releases: ['9222']
  failures:
  - {code: agent_requests.chat.cut_arguments.http_500, received: 'error: Failed to parse tool call arguments as JSON'}

- reason: it refuses a tool whose schema has a `pattern` with no anchors
  releases: ['9222']
  failures:
  - {code: agent_schemas.chat.pattern.http_400, received: 'error: Unable to generate parser for this template. Automatic parser generation failed'}
  - {code: agent_schemas.responses.pattern.http_400, received: 'error: Unable to generate parser for this template. Automatic parser generation failed'}
  - {code: agent_schemas.messages.pattern.http_400, received: 'error: Unable to generate parser for this template. Automatic parser generation failed'}

- reason: its grammar drops optional arguments that are not in the schema's order
  releases: ['9222']
  failures:
  - {code: optional_arguments.chat.calls, received: a call from the script}
