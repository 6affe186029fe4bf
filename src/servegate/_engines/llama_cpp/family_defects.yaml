# The known defects of llama.cpp, written by `servegate accept --defects`.

- reason: a call cut off by `max_tokens` ends with the finish reason `tool_calls`
  releases: ['9222']
  failures:
  - {code: cut_calls.responses.cohere_command4.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.responses.cohere_command4.in_value.streamed.passed_off, received: a call from the script}
  - {code: cut_calls.responses.deepseek_r1.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.responses.deepseek_r1.in_value.streamed.passed_off, received: a call from the script}
  - {code: cut_calls.responses.deepseek_v3.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.responses.deepseek_v3.in_value.streamed.passed_off, received: a call from the script}
  - {code: cut_calls.responses.deepseek_v31.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.responses.deepseek_v31.in_value.streamed.passed_off, received: a call from the script}
  - {code: cut_calls.responses.ergo.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.responses.ergo.in_value.streamed.passed_off, received: a call from the script}
  - {code: cut_calls.responses.ernie45.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.responses.ernie45.in_value.streamed.passed_off, received: a call from the script}
  - {code: cut_calls.responses.gigachat3.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.responses.gigachat3.in_value.streamed.passed_off, received: a call from the script}
  - {code: cut_calls.responses.glm45.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.responses.glm45.in_value.streamed.passed_off, received: a call from the script}
  - {code: cut_calls.responses.glm47.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.responses.glm47.in_value.streamed.passed_off, received: a call from the script}
  - {code: cut_calls.responses.granite4.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.responses.granite4.in_value.streamed.passed_off, received: a call from the script}
  - {code: cut_calls.responses.hunyuan_a13b.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.responses.hunyuan_a13b.in_value.streamed.passed_off, received: a call from the script}
  - {code: cut_calls.responses.hy_v4.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.responses.hy_v4.in_value.streamed.passed_off, received: a call from the script}
  - {code: cut_calls.responses.k2_horizon.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.responses.k2_horizon.in_value.streamed.passed_off, received: a call from the script}
  - {code: cut_calls.responses.kimi_k2.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.responses.kimi_k2.in_value.streamed.passed_off, received: a call from the script}
  - {code: cut_calls.responses.ling3.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.responses.ling3.in_value.streamed.passed_off, received: a call from the script}
  - {code: cut_calls.responses.longcat.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.responses.longcat.in_value.streamed.passed_off, received: a call from the script}
  - {code: cut_calls.responses.mimo.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.responses.mimo.in_value.streamed.passed_off, received: a call from the script}
  - {code: cut_calls.responses.mistral.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.responses.mistral.in_value.streamed.passed_off, received: a call from the script}
  - {code: cut_calls.responses.mistral_nemo.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.responses.mistral_nemo.in_value.streamed.passed_off, received: a call from the script}
  - {code: cut_calls.responses.openai.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.responses.openai.in_value.streamed.passed_off, received: a call from the script}
  - {code: cut_calls.responses.phi4_mini_json.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.responses.phi4_mini_json.in_value.streamed.passed_off, received: a call from the script}
  - {code: cut_calls.responses.qwen3_coder.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.responses.qwen3_coder.in_value.streamed.passed_off, received: a call from the script}
  - {code: cut_calls.responses.seed_oss.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.responses.seed_oss.in_value.streamed.passed_off, received: a call from the script}
  - {code: cut_calls.responses.spark25.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.responses.spark25.in_value.streamed.passed_off, received: a call from the script}
  - {code: cut_calls.responses.step3.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.responses.step3.in_value.streamed.passed_off, received: a call from the script}

- reason: a call that strays from its format gets a server error
  releases: ['9222']
  failures:
  - {code: odd_turns.cohere_command4.space_around.http_500, received: 'error: Failed to parse input at pos *'}
  - {code: odd_turns.cohere_command4.reasoning_closed_twice.http_500, received: 'error: Failed to parse input at pos *'}
  - {code: odd_turns.ernie45.no_line_breaks.http_500, received: 'error: Failed to parse input at pos *'}
  - {code: odd_turns.ernie45.reasoning_closed_twice.http_500, received: 'error: Failed to parse input at pos *'}
  - {code: odd_turns.glm45.more_line_breaks.http_500, received: 'error: Failed to parse input at pos *'}
  - {code: odd_turns.glm45.unknown_argument.http_500, received: 'error: Failed to parse input at pos *'}
  - {code: odd_turns.glm47.unknown_argument.http_500, received: 'error: Failed to parse input at pos *'}
  - {code: odd_turns.hy_v4.unknown_argument.http_500, received: 'error: Failed to parse input at pos *'}
  - {code: odd_turns.k2_horizon.more_line_breaks.http_500, received: 'error: Failed to parse input at pos *'}
  - {code: odd_turns.kimi_k2.call_in_reasoning.http_500, received: 'error: Failed to parse input at pos *'}
  - {code: odd_turns.ling3.more_line_breaks.http_500, received: 'error: Failed to parse input at pos *'}
  - {code: odd_turns.ling3.unknown_argument.http_500, received: 'error: Failed to parse input at pos *'}
  - {code: odd_turns.openai.space_around.http_500, received: 'error: Failed to parse input at pos *'}
  - {code: odd_turns.spark25.unknown_argument.http_500, received: 'error: Failed to parse input at pos *'}

- reason: with the tool choice `none`, a call that the model still writes gets a server error
  releases: ['9222']
  failures:
  - {code: tool_choice.chat.none.unary.http_500.cohere_command4, received: 'error: Failed to parse input at pos *'}
  - {code: tool_choice.chat.none.streamed.server.cohere_command4, received: 'error: Failed to parse input at pos *'}
  - {code: tool_choice.responses.none.unary.http_500.cohere_command4, received: 'error: Failed to parse input at pos *'}
  - {code: tool_choice.responses.none.streamed.server.cohere_command4, received: 'error: Failed to parse input at pos *'}
  - {code: tool_choice.chat.none.unary.http_500.ernie45, received: 'error: Failed to parse input at pos *'}
  - {code: tool_choice.chat.none.streamed.server.ernie45, received: 'error: Failed to parse input at pos *'}
  - {code: tool_choice.responses.none.unary.http_500.ernie45, received: 'error: Failed to parse input at pos *'}
  - {code: tool_choice.responses.none.streamed.server.ernie45, received: 'error: Failed to parse input at pos *'}

- reason: text that only begins like a marker is lost
  releases: ['9222']
  failures:
  - {code: text_beside_calls.chat.deepseek_r1.false_start_last.unary.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.deepseek_r1.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.deepseek_v3.false_start_last.unary.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.deepseek_v3.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.deepseek_v31.false_start_last.unary.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.deepseek_v31.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.ergo.false_start_last.unary.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.ergo.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.gigachat3.false_start_last.unary.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.gigachat3.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.glm45.false_start_last.unary.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.glm45.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.glm47.false_start_last.unary.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.glm47.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.granite4.false_start_last.unary.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.granite4.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.hunyuan_a13b.false_start_last.unary.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.hunyuan_a13b.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.hy_v4.false_start_last.unary.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.hy_v4.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.k2_horizon.false_start_last.unary.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.k2_horizon.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.kimi_k2.false_start_last.unary.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.kimi_k2.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.ling3.false_start_last.unary.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.ling3.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.longcat.false_start_last.unary.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.longcat.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.mimo.false_start_last.unary.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.mimo.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.mistral.false_start_last.unary.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.mistral.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.mistral_nemo.false_start_last.unary.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.mistral_nemo.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.openai.false_start_last.unary.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.openai.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.qwen3_coder.false_start_last.unary.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.qwen3_coder.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.seed_oss.false_start_last.unary.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.seed_oss.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.spark25.false_start_last.unary.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.spark25.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.step3.false_start_last.unary.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.step3.false_start_last.streamed.text_end_lost, received: text that ends early}

- reason: '`parallel_tool_calls: false` is not enforced'
  releases: ['9222']
  failures:
  - {code: tool_choice.chat.ergo.single.unary.several_calls, received: a call from the script}
  - {code: tool_choice.chat.ergo.single.streamed.several_calls, received: a call from the script}
  - {code: tool_choice.chat.ernie45.single.unary.several_calls, received: a call from the script}
  - {code: tool_choice.chat.ernie45.single.streamed.several_calls, received: a call from the script}
  - {code: tool_choice.chat.granite4.single.unary.several_calls, received: a call from the script}
  - {code: tool_choice.chat.granite4.single.streamed.several_calls, received: a call from the script}
  - {code: tool_choice.chat.longcat.single.unary.several_calls, received: a call from the script}
  - {code: tool_choice.chat.longcat.single.streamed.several_calls, received: a call from the script}

- reason: a call that is cut off or malformed gets an error in place of a reply
  releases: ['9222']
  failures:
  - {code: malformed_calls.chat.ernie45.empty.unary.http_500, received: 'error: Failed to parse input at pos *'}
  - {code: malformed_calls.chat.ernie45.empty.streamed.server, received: 'error: Failed to parse input at pos *'}
  - {code: malformed_calls.chat.kimi_k2.prose_inside.unary.http_500, received: 'error: Failed to parse input at pos *'}
  - {code: malformed_calls.chat.kimi_k2.prose_inside.streamed.server, received: 'error: Failed to parse input at pos *'}
  - {code: malformed_calls.chat.openai.prose_inside.unary.http_500, received: 'error: Failed to parse input at pos *'}
  - {code: malformed_calls.chat.openai.prose_inside.streamed.server, received: 'error: Failed to parse input at pos *'}

- reason: 'arguments are changed: a string is trimmed or dropped, or a value gets another type'
  releases: ['9222']
  failures:
  - {code: call_parsing.chat.glm45.spaced.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.glm45.spaced.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.glm47.spaced.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.glm47.spaced.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.hy_v4.spaced.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.hy_v4.spaced.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.k2_horizon.spaced.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.k2_horizon.spaced.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.ling3.spaced.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.ling3.spaced.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.mimo.spaced.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.mimo.spaced.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.mimo.any_order.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.mimo.any_order.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.qwen3_coder.spaced.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.qwen3_coder.spaced.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.qwen3_coder.any_order.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.qwen3_coder.any_order.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.seed_oss.spaced.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.seed_oss.spaced.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.seed_oss.any_order.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.seed_oss.any_order.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.spark25.spaced.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.spark25.spaced.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.step3.spaced.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.step3.spaced.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.step3.any_order.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.step3.any_order.streamed.arguments, received: a call from the script}

- reason: a strict tool's schema is not enforced
  releases: ['9222']
  failures:
  - {code: tool_choice.chat.glm45.required_misfit.unary.schema, received: a call from the script}
  - {code: tool_choice.chat.glm45.required_misfit.streamed.schema, received: a call from the script}
  - {code: tool_choice.chat.glm47.required_misfit.unary.schema, received: a call from the script}
  - {code: tool_choice.chat.glm47.required_misfit.streamed.schema, received: a call from the script}
  - {code: tool_choice.chat.hy_v4.required_misfit.unary.schema, received: a call from the script}
  - {code: tool_choice.chat.hy_v4.required_misfit.streamed.schema, received: a call from the script}
  - {code: tool_choice.chat.k2_horizon.required_misfit.unary.schema, received: a call from the script}
  - {code: tool_choice.chat.k2_horizon.required_misfit.streamed.schema, received: a call from the script}
  - {code: tool_choice.chat.ling3.required_misfit.unary.schema, received: a call from the script}
  - {code: tool_choice.chat.ling3.required_misfit.streamed.schema, received: a call from the script}
  - {code: tool_choice.chat.mimo.required_misfit.unary.schema, received: a call from the script}
  - {code: tool_choice.chat.mimo.required_misfit.streamed.schema, received: a call from the script}
  - {code: tool_choice.chat.qwen3_coder.required_misfit.unary.schema, received: a call from the script}
  - {code: tool_choice.chat.qwen3_coder.required_misfit.streamed.schema, received: a call from the script}
  - {code: tool_choice.chat.seed_oss.required_misfit.unary.schema, received: a call from the script}
  - {code: tool_choice.chat.seed_oss.required_misfit.streamed.schema, received: a call from the script}
  - {code: tool_choice.chat.spark25.required_misfit.unary.schema, received: a call from the script}
  - {code: tool_choice.chat.spark25.required_misfit.streamed.schema, received: a call from the script}
  - {code: tool_choice.chat.step3.required_misfit.unary.schema, received: a call from the script}
  - {code: tool_choice.chat.step3.required_misfit.streamed.schema, received: a call from the script}

- reason: its grammar lets white space into a strict tool's enum value, and the parser keeps it
  releases: ['9222']
  failures:
  - {code: tool_choice.chat.qwen3_coder.unary.padded, received: a call from the script}
  - {code: tool_choice.chat.qwen3_coder.streamed.padded, received: a call from the script}
  - {code: tool_choice.responses.qwen3_coder.unary.padded, received: a call from the script}
  - {code: tool_choice.responses.qwen3_coder.streamed.padded, received: a call from the script}
  - {code: tool_choice.messages.qwen3_coder.unary.padded, received: a call from the script}
  - {code: tool_choice.messages.qwen3_coder.streamed.padded, received: a call from the script}
