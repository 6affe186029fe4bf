# The known defects of sglang, written by `servegate accept --defects`.

- reason: a call with other white space, no closing tag or its name last is read differently streamed and unary
  releases: [1.0.1]
  failures:
  - {code: odd_turns.hermes.no_line_breaks.text, received: text that ends early}
  - {code: odd_turns.hermes.never_closed.calls, received: text from the script}
  - {code: odd_turns.apertus.never_closed.text, received: text that is empty}
  - {code: odd_turns.cohere_command4.never_closed.calls, received: text that is empty}
  - {code: odd_turns.deepseek_r1.no_line_breaks.text, received: text that is empty}
  - {code: odd_turns.deepseek_r1.more_line_breaks.calls, received: text from the script}
  - {code: odd_turns.deepseek_v3.no_line_breaks.text, received: text that is empty}
  - {code: odd_turns.deepseek_v3.more_line_breaks.calls, received: text from the script}
  - {code: odd_turns.deepseek_v32.never_closed.calls, received: text from the script}
  - {code: odd_turns.gigachat3.name_last.calls, received: text with a part missing}
  - {code: odd_turns.glm.never_closed.calls, received: text from the script}
  - {code: odd_turns.glm.unknown_argument.calls, received: text from the script}
  - {code: odd_turns.glm45.never_closed.calls, received: text from the script}
  - {code: odd_turns.glm45.unknown_argument.calls, received: text from the script}
  - {code: odd_turns.glm47.never_closed.calls, received: text from the script}
  - {code: odd_turns.glm47.unknown_argument.calls, received: text from the script}
  - {code: odd_turns.ling3.never_closed.calls, received: text from the script}
  - {code: odd_turns.ling3.unknown_argument.calls, received: text from the script}
  - {code: odd_turns.llama3_json.space_around.calls, received: text from the script}
  - {code: odd_turns.minimax_m2.never_closed.calls, received: text from the script}
  - {code: odd_turns.minimax_m3.never_closed.calls, received: text from the script}
  - {code: odd_turns.openai.space_around.calls, received: text from the script}
  - {code: odd_turns.openai.tight_json.calls, received: text from the script}
  - {code: odd_turns.openai.unknown_argument.calls, received: text from the script}
  - {code: odd_turns.poolside_v1.never_closed.calls, received: text from the script}
  - {code: odd_turns.spark25.never_closed.text, received: text that is empty}
  - {code: odd_turns.step3.never_closed.calls, received: text from the script}

- reason: the parser drops an answer that has none of its tags
  releases: [1.0.1]
  failures:
  - {code: other_parsers.reasoning.beam.plain.lost, received: text that is empty}
  - {code: other_parsers.reasoning.beam.lines.lost, received: text that is empty}

- reason: an answer with no tags is read differently streamed and unary
  releases: [1.0.1]
  failures:
  - {code: other_parsers.reasoning.xing4_0.plain.reasoning, received: text from the script}
  - {code: other_parsers.reasoning.xing4_0.lines.reasoning, received: text from the script}

- reason: when `max_tokens` cuts a call, the whole call or the text before it is lost or changed
  releases: [1.0.1]
  failures:
  - {code: cut_calls.chat.apertus.in_second_call.streamed.call_lost, received: text from the script}
  - {code: cut_calls.chat.cohere_command4.in_second_call.streamed.call_lost, received: text that is empty}
  - {code: cut_calls.chat.deepseek_v32.in_second_call.unary.call_lost, received: text from the script}
  - {code: cut_calls.chat.dots.in_second_call.unary.call_lost, received: text from the script}
  - {code: cut_calls.chat.dots.in_second_call.streamed.call_lost, received: text from the script}
  - {code: cut_calls.chat.lfm2.in_second_call.unary.call_lost, received: text from the script}
  - {code: cut_calls.chat.lfm2.in_second_call.streamed.call_lost, received: text from the script}
  - {code: cut_calls.chat.mistral_nemo.in_second_call.unary.call_lost, received: text that is empty}
  - {code: cut_calls.chat.pythonic.in_second_call.streamed.call_lost, received: text that is empty}

- reason: text that only begins like a marker is lost
  releases: [1.0.1]
  failures:
  - {code: text_beside_calls.chat.apertus.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.cohere_command4.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.deepseek_v32.false_start.streamed.text_lost, received: text that is empty}
  - {code: text_beside_calls.chat.dots.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.glm.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.glm45.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.glm47.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.granite_toolcall_parser.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.hy_v3.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.lfm2.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.llama3_json.false_start_last.streamed.text_changed, received: text that ends early}
  - {code: text_beside_calls.chat.mistral.false_start.unary.text_changed, received: text that ends early}
  - {code: text_beside_calls.chat.mistral.false_start.streamed.text_changed, received: text that ends early}
  - {code: text_beside_calls.chat.mistral.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.mistral_nemo.false_start.unary.text_changed, received: text that ends early}
  - {code: text_beside_calls.chat.mistral_nemo.false_start.streamed.text_changed, received: text that ends early}
  - {code: text_beside_calls.chat.mistral_nemo.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.nemotron_v3.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.openai.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.poolside_v1.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.pythonic.false_start_last.streamed.text_changed, received: text that ends early}
  - {code: text_beside_calls.chat.qwen3_coder.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.qwen3_json.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.step3.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.step3p5.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.step5.false_start_last.streamed.text_end_lost, received: text that ends early}

- reason: a marker inside a string argument is taken for the real one, and the call is lost or changed
  releases: [1.0.1]
  failures:
  - {code: call_parsing.chat.cohere_command4.closing_inside.unary.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.cohere_command4.closing_inside.streamed.arguments, received: a call with a part missing}
  - {code: reasoning_split.chat.cohere_command4.end_inside_call.unary.no_call, received: text from the script}
  - {code: call_parsing.chat.deepseek_v32.closing_inside.unary.no_call, received: text that is empty}
  - {code: call_parsing.chat.dots.closing_inside.unary.no_call, received: text that is empty}
  - {code: call_parsing.chat.dots.closing_inside.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.glm45.closing_inside.unary.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.glm45.closing_inside.streamed.not_json, received: a call with a part missing}
  - {code: call_parsing.chat.granite_toolcall_parser.closing_inside.unary.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.hf.closing_inside.unary.no_call, received: text from the script}
  - {code: call_parsing.chat.hf.closing_inside.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.k2_horizon.closing_inside.unary.no_call, received: text from the script}
  - {code: call_parsing.chat.lfm2.closing_inside.unary.no_call, received: text that is empty}
  - {code: call_parsing.chat.lfm2.closing_inside.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.ling3.closing_inside.unary.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.ling3.closing_inside.streamed.not_json, received: a call with a part missing}
  - {code: call_parsing.chat.mimo.closing_inside.unary.no_call, received: text that is empty}
  - {code: call_parsing.chat.mimo.closing_inside.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.minimax_m2.closing_inside.unary.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.nemotron_v3.closing_inside.unary.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.poolside_v1.closing_inside.unary.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.qwen3_coder.closing_inside.unary.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.qwen3_json.closing_inside.unary.no_call, received: text from the script}
  - {code: call_parsing.chat.spark25.closing_inside.unary.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.spark25.closing_inside.streamed.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.step3.opening_inside.unary.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.step3.opening_inside.streamed.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.step3.closing_inside.unary.no_call, received: text from the script}
  - {code: call_parsing.chat.step3.closing_inside.streamed.arguments, received: a call with a part missing}
  - {code: reasoning_split.chat.step3.end_inside_call.unary.arguments, received: a call with a part missing}
  - {code: reasoning_split.chat.step3.end_inside_call.streamed.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.step3p5.closing_inside.unary.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.step5.closing_inside.unary.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.zaya.closing_inside.unary.no_call, received: text from the script}
  - {code: call_parsing.chat.zaya.closing_inside.streamed.no_call, received: text from the script}

- reason: a malformed or unfinished call ends with the finish reason `tool_calls`
  releases: [1.0.1]
  failures:
  - {code: malformed_calls.chat.cohere_command4.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.cohere_command4.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.cohere_command4.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.deepseek_r1.bad_json.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.deepseek_v3.bad_json.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.deepseek_v31.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.deepseek_v31.bad_json.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.deepseek_v31.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.deepseek_v31.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.gemma4.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.gemma4.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.gemma4.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.gigachat3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.gigachat3.bad_json.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.gigachat3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.gigachat3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.glm45.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.glm45.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.glm45.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.granite_toolcall_parser.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.granite_toolcall_parser.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.granite_toolcall_parser.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.granite_toolcall_parser.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.granite_toolcall_parser.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.granite_toolcall_parser.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.hy_v3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.hy_v3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.hy_v3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.kimi_k2.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.kimi_k2.bad_json.unary.not_json, received: a call from the script}
  - {code: malformed_calls.chat.kimi_k2.bad_json.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.kimi_k2.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.kimi_k2.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.ling3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.ling3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.ling3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.llama3_json.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.llama3_json.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.llama3_json.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.minimax_m2.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.minimax_m2.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.minimax_m2.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.minimax_m3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.minimax_m3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.minimax_m3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.mistral_nemo.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.mistral_nemo.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.mistral_nemo.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.nemotron_v3.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.nemotron_v3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.nemotron_v3.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.nemotron_v3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.nemotron_v3.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.nemotron_v3.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.openai.unfinished.unary.not_json, received: a call from the script}
  - {code: malformed_calls.responses.openai.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.poolside_v1.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.poolside_v1.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.poolside_v1.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.qwen3_coder.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.qwen3_coder.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.qwen3_coder.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.qwen3_coder.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.qwen3_coder.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.qwen3_coder.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.qwen3_json.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.qwen3_json.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.qwen3_json.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.step3.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.step3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.step3.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.step3p5.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.step3p5.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.step3p5.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.step3p5.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.step3p5.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.step3p5.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.step5.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.step5.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.step5.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.step5.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.step5.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.step5.unfinished.streamed.passed_off, received: a call from the script}

- reason: reasoning that is empty, never ends, ends twice or holds a call is read differently streamed and unary
  releases: [1.0.1]
  failures:
  - {code: odd_turns.cohere_command4.call_in_reasoning.calls, received: text from the script}
  - {code: odd_turns.glm45.call_in_reasoning.text, received: text from the script}
  - {code: odd_turns.granite_toolcall_parser.call_in_reasoning.text, received: text from the script}
  - {code: odd_turns.hy_v3.call_in_reasoning.text, received: text from the script}
  - {code: odd_turns.kimi_k2.call_in_reasoning.text, received: text from the script}
  - {code: odd_turns.kimi_k3.reasoning_ends_in_call.reasoning, received: text from the script}
  - {code: odd_turns.kimi_k3.call_in_reasoning.reasoning, received: text from the script}
  - {code: odd_turns.kimi_k3.reasoning_closed_twice.text, received: text that goes on too long}
  - {code: odd_turns.kimi_k3.answer_without_reasoning.reasoning, received: text from the script}
  - {code: odd_turns.ling3.endless_reasoning.reasoning, received: text from the script}
  - {code: odd_turns.ling3.call_in_reasoning.text, received: text from the script}
  - {code: odd_turns.ling3.answer_without_reasoning.reasoning, received: text from the script}
  - {code: odd_turns.nemotron_v3.call_in_reasoning.text, received: text from the script}
  - {code: odd_turns.openai.reasoning_ends_in_call.reasoning, received: text from the script}
  - {code: odd_turns.openai.call_in_reasoning.reasoning, received: text from the script}
  - {code: odd_turns.openai.reasoning_closed_twice.text, received: text that ends early}
  - {code: odd_turns.poolside_v1.call_in_reasoning.text, received: text from the script}
  - {code: odd_turns.qwen3_coder.call_in_reasoning.text, received: text from the script}
  - {code: odd_turns.qwen3_json.call_in_reasoning.text, received: text from the script}
  - {code: odd_turns.step5.call_in_reasoning.text, received: text from the script}

- reason: a named or required tool choice is not enforced, or the call that it forces is not read
  releases: [1.0.1]
  failures:
  - {code: tool_choice.chat.cohere_command4.single.unary.no_call, received: text that is empty}
  - {code: tool_choice.chat.cohere_command4.single.streamed.no_call, received: text that is empty}
  - {code: tool_choice.chat.named.unary.no_call.deepseek_v31, received: text from the script}
  - {code: tool_choice.chat.deepseek_v31.required_misfit.unary.no_call, received: text from the script}
  - {code: tool_choice.chat.deepseek_v31.single.unary.no_call, received: text from the script}
  - {code: tool_choice.responses.named.unary.no_call.deepseek_v31, received: text from the script}
  - {code: tool_choice.messages.named.unary.no_call.deepseek_v31, received: text from the script}
  - {code: tool_choice.chat.named.unary.no_call.hy_v3, received: text from the script}
  - {code: tool_choice.chat.named.streamed.no_call.hy_v3, received: text from the script}
  - {code: tool_choice.chat.hy_v3.required.unary.no_call, received: text from the script}
  - {code: tool_choice.chat.hy_v3.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.responses.hy_v3.required.unary.no_call, received: text from the script}
  - {code: tool_choice.responses.hy_v3.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.messages.hy_v3.required.unary.no_call, received: text from the script}
  - {code: tool_choice.messages.hy_v3.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.chat.named.unary.no_call.muse_glimmer, received: text from the script}
  - {code: tool_choice.chat.named.streamed.no_call.muse_glimmer, received: text from the script}
  - {code: tool_choice.chat.muse_glimmer.required.unary.no_call, received: text from the script}
  - {code: tool_choice.chat.muse_glimmer.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.responses.muse_glimmer.required.unary.no_call, received: text from the script}
  - {code: tool_choice.responses.muse_glimmer.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.messages.muse_glimmer.required.unary.no_call, received: text from the script}
  - {code: tool_choice.messages.muse_glimmer.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.chat.named.unary.no_call.openai, received: text from the script}
  - {code: tool_choice.chat.named.streamed.no_call.openai, received: text from the script}
  - {code: tool_choice.chat.openai.required.unary.no_call, received: text from the script}
  - {code: tool_choice.chat.openai.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.chat.openai.required_misfit.unary.no_call, received: text from the script}
  - {code: tool_choice.messages.openai.required.unary.no_call, received: text from the script}
  - {code: tool_choice.messages.openai.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.messages.named.unary.no_call.openai, received: text from the script}
  - {code: tool_choice.chat.named.unary.no_call.spark25, received: text from the script}
  - {code: tool_choice.chat.named.streamed.no_call.spark25, received: text from the script}
  - {code: tool_choice.chat.spark25.required.unary.no_call, received: text from the script}
  - {code: tool_choice.chat.spark25.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.responses.spark25.required.unary.no_call, received: text from the script}
  - {code: tool_choice.responses.spark25.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.messages.spark25.required.unary.no_call, received: text from the script}
  - {code: tool_choice.messages.spark25.required.streamed.no_call, received: text from the script}

- reason: text between two calls is read differently streamed and unary
  releases: [1.0.1]
  failures:
  - {code: odd_turns.deepseek_r1.text_between.text, received: text from the script}
  - {code: odd_turns.deepseek_v3.text_between.text, received: text from the script}
  - {code: odd_turns.deepseek_v31.text_between.text, received: text from the script}
  - {code: odd_turns.dots.text_between.text, received: text from the script}
  - {code: odd_turns.glm45.text_between.text, received: text from the script}
  - {code: odd_turns.granite_toolcall_parser.text_between.text, received: text from the script}
  - {code: odd_turns.hy_v3.text_between.text, received: text from the script}
  - {code: odd_turns.k2_horizon.text_between.calls, received: text from the script}
  - {code: odd_turns.kimi_k2.text_between.text, received: text from the script}
  - {code: odd_turns.lfm2.text_between.text, received: text from the script}
  - {code: odd_turns.ling3.text_between.text, received: text from the script}
  - {code: odd_turns.mimo.text_between.text, received: text from the script}
  - {code: odd_turns.mistral.text_between.text, received: text from the script}
  - {code: odd_turns.nemotron_v3.text_between.text, received: text from the script}
  - {code: odd_turns.poolside_v1.text_between.text, received: text from the script}
  - {code: odd_turns.qwen3_coder.text_between.text, received: text from the script}
  - {code: odd_turns.qwen3_json.text_between.text, received: text from the script}
  - {code: odd_turns.step3p5.text_between.text, received: text from the script}
  - {code: odd_turns.step5.text_between.text, received: text from the script}

- reason: '`parallel_tool_calls: false` is not enforced'
  releases: [1.0.1]
  failures:
  - {code: tool_choice.chat.deepseek_r1.single.unary.several_calls, received: a call from the script}
  - {code: tool_choice.chat.deepseek_r1.single.streamed.several_calls, received: a call from the script}
  - {code: tool_choice.chat.deepseek_v3.single.unary.several_calls, received: a call from the script}
  - {code: tool_choice.chat.deepseek_v3.single.streamed.several_calls, received: a call from the script}
  - {code: tool_choice.chat.deepseek_v31.single.streamed.several_calls, received: a call from the script}
  - {code: tool_choice.chat.hy_v3.single.unary.several_calls, received: a call from the script}
  - {code: tool_choice.chat.hy_v3.single.streamed.several_calls, received: a call from the script}
  - {code: tool_choice.chat.mistral.single.unary.several_calls, received: a call from the script}
  - {code: tool_choice.chat.mistral.single.streamed.several_calls, received: a call from the script}
  - {code: tool_choice.chat.muse_glimmer.single.unary.several_calls, received: a call from the script}
  - {code: tool_choice.chat.muse_glimmer.single.streamed.several_calls, received: a call from the script}
  - {code: tool_choice.chat.spark25.single.unary.several_calls, received: a call from the script}
  - {code: tool_choice.chat.spark25.single.streamed.several_calls, received: a call from the script}

- reason: 'arguments are changed: a string is trimmed or dropped, or a value gets another type'
  releases: [1.0.1]
  failures:
  - {code: call_parsing.chat.dots.spaced.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.dots.spaced.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.dots.like_json.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.dots.like_json.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.glm45.typed.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.glm45.like_json.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.granite_toolcall_parser.like_json.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.granite_toolcall_parser.like_json.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.ling3.typed.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.ling3.like_json.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.mimo.escaped.unary.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.mimo.escaped.streamed.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.mimo.like_json.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.mimo.like_json.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.minicpm5.spaced.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.minicpm5.spaced.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.minimax_m2.like_json.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.minimax_m2.like_json.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.minimax_m3.spaced.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.muse_glimmer.typed.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.muse_glimmer.typed.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.muse_glimmer.like_json.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.muse_glimmer.like_json.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.nemotron_v3.like_json.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.nemotron_v3.like_json.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.qwen3_coder.like_json.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.qwen3_coder.like_json.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.spark25.like_json.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.spark25.like_json.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.step3.escaped.unary.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.step3.escaped.streamed.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.step3.spaced.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.step3.spaced.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.step3p5.like_json.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.step3p5.like_json.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.step5.like_json.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.step5.like_json.streamed.arguments, received: a call from the script}

- reason: arguments of the wrong type are converted differently streamed and unary
  releases: [1.0.1]
  failures:
  - {code: odd_turns.glm.wrong_types.calls, received: text from the script}
  - {code: odd_turns.glm45.wrong_types.calls, received: text from the script}
  - {code: odd_turns.glm47.wrong_types.calls, received: text from the script}
  - {code: odd_turns.hy_v3.wrong_types.calls, received: text from the script}
  - {code: odd_turns.ling3.wrong_types.calls, received: text from the script}
  - {code: odd_turns.openai.wrong_types.calls, received: text from the script}

- reason: its grammar lets white space into a strict tool's enum value, and the parser keeps it
  releases: [1.0.1]
  failures:
  - {code: tool_choice.chat.glm.unary.padded, received: a call from the script}
  - {code: tool_choice.chat.glm.streamed.padded, received: a call from the script}
  - {code: tool_choice.responses.glm.unary.padded, received: a call from the script}
  - {code: tool_choice.responses.glm.streamed.padded, received: a call from the script}
  - {code: tool_choice.messages.glm.unary.padded, received: a call from the script}
  - {code: tool_choice.messages.glm.streamed.padded, received: a call from the script}
  - {code: tool_choice.chat.glm47.unary.padded, received: a call from the script}
  - {code: tool_choice.chat.glm47.streamed.padded, received: a call from the script}
  - {code: tool_choice.responses.glm47.unary.padded, received: a call from the script}
  - {code: tool_choice.responses.glm47.streamed.padded, received: a call from the script}
  - {code: tool_choice.messages.glm47.unary.padded, received: a call from the script}
  - {code: tool_choice.messages.glm47.streamed.padded, received: a call from the script}
  - {code: tool_choice.chat.granite_toolcall_parser.unary.padded, received: a call from the script}
  - {code: tool_choice.chat.granite_toolcall_parser.streamed.padded, received: a call from the script}
  - {code: tool_choice.responses.granite_toolcall_parser.unary.padded, received: a call from the script}
  - {code: tool_choice.responses.granite_toolcall_parser.streamed.padded, received: a call from the script}
  - {code: tool_choice.messages.granite_toolcall_parser.unary.padded, received: a call from the script}
  - {code: tool_choice.messages.granite_toolcall_parser.streamed.padded, received: a call from the script}
  - {code: tool_choice.chat.hy_v3.unary.padded, received: a call from the script}
  - {code: tool_choice.chat.hy_v3.streamed.padded, received: a call from the script}
  - {code: tool_choice.responses.hy_v3.unary.padded, received: a call from the script}
  - {code: tool_choice.responses.hy_v3.streamed.padded, received: a call from the script}
  - {code: tool_choice.messages.hy_v3.unary.padded, received: a call from the script}
  - {code: tool_choice.messages.hy_v3.streamed.padded, received: a call from the script}
  - {code: tool_choice.chat.muse_glimmer.unary.padded, received: a call from the script}
  - {code: tool_choice.chat.muse_glimmer.streamed.padded, received: a call from the script}
  - {code: tool_choice.responses.muse_glimmer.unary.padded, received: a call from the script}
  - {code: tool_choice.responses.muse_glimmer.streamed.padded, received: a call from the script}
  - {code: tool_choice.messages.muse_glimmer.unary.padded, received: a call from the script}
  - {code: tool_choice.messages.muse_glimmer.streamed.padded, received: a call from the script}
  - {code: tool_choice.chat.nemotron_v3.unary.padded, received: a call from the script}
  - {code: tool_choice.chat.nemotron_v3.streamed.padded, received: a call from the script}
  - {code: tool_choice.responses.nemotron_v3.unary.padded, received: a call from the script}
  - {code: tool_choice.responses.nemotron_v3.streamed.padded, received: a call from the script}
  - {code: tool_choice.messages.nemotron_v3.unary.padded, received: a call from the script}
  - {code: tool_choice.messages.nemotron_v3.streamed.padded, received: a call from the script}
  - {code: tool_choice.chat.qwen3_coder.unary.padded, received: a call from the script}
  - {code: tool_choice.chat.qwen3_coder.streamed.padded, received: a call from the script}
  - {code: tool_choice.responses.qwen3_coder.unary.padded, received: a call from the script}
  - {code: tool_choice.responses.qwen3_coder.streamed.padded, received: a call from the script}
  - {code: tool_choice.messages.qwen3_coder.unary.padded, received: a call from the script}
  - {code: tool_choice.messages.qwen3_coder.streamed.padded, received: a call from the script}
  - {code: tool_choice.chat.spark25.unary.padded, received: a call from the script}
  - {code: tool_choice.chat.spark25.streamed.padded, received: a call from the script}
  - {code: tool_choice.responses.spark25.unary.padded, received: a call from the script}
  - {code: tool_choice.responses.spark25.streamed.padded, received: a call from the script}
  - {code: tool_choice.messages.spark25.unary.padded, received: a call from the script}
  - {code: tool_choice.messages.spark25.streamed.padded, received: a call from the script}

- reason: a well-written call is not read
  releases: [1.0.1]
  failures:
  - {code: call_parsing.chat.hy_v3.typed.unary.no_call, received: text from the script}
  - {code: call_parsing.chat.hy_v3.any_order.unary.no_call, received: text from the script}
  - {code: call_parsing.chat.mistral_nemo.several.streamed.call_lost, received: a call that ends early}
  - {code: call_parsing.responses.mistral_nemo.several.streamed.call_lost, received: a call that ends early}
  - {code: call_parsing.messages.mistral_nemo.several.streamed.call_lost, received: a call that ends early}
  - {code: call_parsing.chat.openai.no_arguments.unary.no_call, received: text from the script}
  - {code: call_parsing.chat.openai.typed.unary.no_call, received: text from the script}
  - {code: call_parsing.chat.openai.nested.unary.no_call, received: text from the script}
  - {code: call_parsing.chat.openai.object_last.unary.no_call, received: text from the script}
  - {code: call_parsing.chat.openai.escaped.unary.no_call, received: text from the script}
  - {code: call_parsing.chat.openai.spaced.unary.no_call, received: text from the script}
  - {code: call_parsing.chat.openai.non_ascii.unary.no_call, received: text from the script}
  - {code: call_parsing.chat.openai.after_result.unary.no_call, received: text from the script}
  - {code: call_parsing.chat.openai.two_choices.unary.no_call, received: text from the script}
  - {code: call_parsing.chat.openai.any_order.unary.no_call, received: text from the script}
  - {code: call_parsing.chat.openai.like_json.unary.no_call, received: text from the script}
  - {code: call_parsing.chat.openai.described.unary.no_call, received: text from the script}
  - {code: call_parsing.chat.openai.numbered_characters.unary.no_call, received: text from the script}
  - {code: call_parsing.messages.openai.no_arguments.unary.no_call, received: text from the script}
  - {code: call_parsing.chat.pythonic.any_order.unary.no_call, received: text that is empty}

- reason: the streamed arguments of a well-written call are broken, or go to the wrong call
  releases: [1.0.1]
  failures:
  - {code: call_parsing.chat.hy_v3.typed.streamed.not_json, received: a call with a part missing}
  - {code: call_parsing.chat.hy_v3.any_order.streamed.not_json, received: a call with a part missing}
  - {code: call_parsing.chat.step3.several.streamed.not_json, received: a call with a part missing}
  - {code: call_parsing.responses.step3.several.streamed.not_json, received: a call with a part missing}

- reason: a strict tool's schema is not enforced
  releases: [1.0.1]
  failures:
  - {code: tool_choice.chat.hy_v3.required_misfit.unary.schema, received: a call from the script}
  - {code: tool_choice.chat.hy_v3.required_misfit.streamed.schema, received: a call from the script}
  - {code: tool_choice.chat.muse_glimmer.required_misfit.unary.schema, received: a call from the script}
  - {code: tool_choice.chat.muse_glimmer.required_misfit.streamed.schema, received: a call from the script}
  - {code: tool_choice.chat.openai.required_misfit.streamed.schema, received: a call from the script}
  - {code: tool_choice.chat.spark25.required_misfit.unary.schema, received: a call from the script}
  - {code: tool_choice.chat.spark25.required_misfit.streamed.schema, received: a call from the script}

- reason: its grammar forbids a turn that the model's format allows
  releases: [1.0.1]
  failures:
  - {code: call_parsing.chat.kimi_k3.spaced.unary.forbidden, received: another turn}
  - {code: call_parsing.chat.kimi_k3.spaced.streamed.forbidden, received: another turn}

- reason: reasoning is lost, or takes in what follows it
  releases: [1.0.1]
  failures:
  - {code: reasoning_split.chat.ling3.no_answer.unary.reasoning_lost, received: text from the script}

- reason: reasoning that `max_tokens` cuts off is lost, changed or given as text
  releases: [1.0.1]
  failures:
  - {code: reasoning_split.chat.ling3.cut.unary.reasoning_lost, received: text from the script}
  - {code: reasoning_split.chat.ling3.cut.streamed.text_changed, received: text from the script}

- reason: an answer that begins with `[` or `{` is lost or changed
  releases: [1.0.1]
  failures:
  - {code: text_beside_calls.chat.llama3_json.brace_first.unary.text_changed, received: text with a part missing}
  - {code: text_beside_calls.chat.llama3_json.brace_first.streamed.text_lost, received: text that is empty}

- reason: a call that strays from its format gets a server error
  releases: [1.0.1]
  failures:
  - {code: odd_turns.mimo.wrong_types.truncated, received: 'error: truncated'}
  - {code: odd_turns.qwen4.never_closed.http_500, received: 'error: Incomplete * tool call'}

- reason: markers leak into the text, or the text is changed
  releases: [1.0.1]
  failures:
  - {code: reasoning_split.chat.openai.then_text_and_call.streamed.text_changed, received: text that goes on too long}
  - {code: reasoning_split.messages.openai.then_text_and_call.streamed.text_changed, received: text that goes on too long}
  - {code: text_beside_calls.chat.openai.text_first.streamed.text_changed, received: text that goes on too long}
  - {code: text_beside_calls.chat.openai.false_start_then_call.streamed.text_changed, received: text that goes on too long}
  - {code: text_beside_calls.messages.openai.text_first.streamed.text_changed, received: text that goes on too long}

- reason: a well-written call is not read in a stream
  releases: [1.0.1]
  failures:
  - {code: call_parsing.chat.pythonic.escaped.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.pythonic.any_order.streamed.no_call, received: text that is empty}

- reason: a call that is cut off or malformed gets an error in place of a reply
  releases: [1.0.1]
  failures:
  - {code: malformed_calls.chat.qwen4.unfinished.unary.http_500, received: 'error: Incomplete * tool call'}
  - {code: malformed_calls.chat.qwen4.unfinished.streamed.server, received: 'error: Incomplete * tool call'}
  - {code: malformed_calls.responses.qwen4.unfinished.unary.http_500, received: 'error: Incomplete * tool call'}
  - {code: malformed_calls.responses.qwen4.unfinished.streamed.server, received: 'error: Incomplete * tool call'}
  - {code: malformed_calls.messages.qwen4.unfinished.unary.http_500, received: 'error: Internal server error'}
  - {code: malformed_calls.messages.qwen4.unfinished.streamed.server, received: 'error: Incomplete * tool call'}

- reason: a call with no arguments streams none, and not `{}`
  releases: [1.0.1]
  failures:
  - {code: call_parsing.responses.step3.no_arguments.streamed.not_json, received: a call with a part missing}
