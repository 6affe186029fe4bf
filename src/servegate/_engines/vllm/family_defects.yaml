# The known defects of vllm, written by `servegate accept --defects`.

- reason: a streamed argument with a surrogate pair of `\u` escapes ends the stream with an error
  releases: [0.32.0, 0.36.0]
  failures:
  - {code: call_parsing.chat.apertus.numbered_characters.streamed.server, received: 'error: Error serializing to JSON'}

- reason: a streamed argument with a surrogate pair of `\u` escapes ends the stream with an error
  releases: [0.32.0]
  failures:
  - {code: call_parsing.chat.jamba.numbered_characters.streamed.server, received: 'error: Error serializing to JSON'}

- reason: a call cut off by `max_tokens` ends with the finish reason `tool_calls`
  releases: [0.32.0]
  until: 0.36.0
  failures:
  - {code: cut_calls.chat.apertus.before_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.apertus.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.apertus.in_second_call.unary.passed_off, received: a call from the script}
  - {code: cut_calls.messages.apertus.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.deepseek_r1.in_second_call.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.deepseek_v3.in_second_call.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.deepseek_v31.in_second_call.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.deepseek_v32.in_name.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.deepseek_v32.before_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.deepseek_v32.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.deepseek_v32.in_closing.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.deepseek_v32.in_second_call.unary.passed_off, received: a call from the script}
  - {code: cut_calls.messages.deepseek_v32.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.deepseek_v4.in_name.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.deepseek_v4.before_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.deepseek_v4.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.deepseek_v4.in_closing.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.deepseek_v4.in_second_call.unary.passed_off, received: a call from the script}
  - {code: cut_calls.messages.deepseek_v4.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.deepseek_v41.in_name.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.deepseek_v41.before_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.deepseek_v41.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.deepseek_v41.in_closing.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.deepseek_v41.in_second_call.unary.passed_off, received: a call from the script}
  - {code: cut_calls.messages.deepseek_v41.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.functiongemma.before_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.functiongemma.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.functiongemma.in_second_call.unary.passed_off, received: a call from the script}
  - {code: cut_calls.messages.functiongemma.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.gemma4.in_name.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.gemma4.before_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.gemma4.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.gemma4.in_second_call.unary.passed_off, received: a call from the script}
  - {code: cut_calls.messages.gemma4.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.glm45.in_name.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.glm45.before_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.glm45.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.glm45.in_second_call.unary.passed_off, received: a call from the script}
  - {code: cut_calls.messages.glm45.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.glm47.in_name.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.glm47.before_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.glm47.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.glm47.in_second_call.unary.passed_off, received: a call from the script}
  - {code: cut_calls.messages.glm47.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.granite.before_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.granite.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.granite.in_second_call.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.hf.in_second_call.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.hy_v3.before_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.hy_v3.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.hy_v3.in_second_call.unary.passed_off, received: a call from the script}
  - {code: cut_calls.messages.hy_v3.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.inkling.before_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.inkling.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.inkling.in_second_call.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.kimi_k2.in_opening.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.kimi_k2.in_name.unary.passed_off, received: functions.note(*}
  - {code: cut_calls.chat.kimi_k2.before_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.kimi_k2.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.kimi_k2.in_second_call.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.kimi_k3.in_second_call.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.ling3.in_name.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.ling3.before_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.ling3.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.ling3.in_second_call.unary.passed_off, received: a call from the script}
  - {code: cut_calls.messages.ling3.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.mimo.in_name.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.mimo.before_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.mimo.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.mimo.in_closing.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.mimo.in_second_call.unary.passed_off, received: a call from the script}
  - {code: cut_calls.messages.mimo.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.minicpmv.in_name.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.minicpmv.before_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.minicpmv.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.minicpmv.in_closing.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.minicpmv.in_second_call.unary.passed_off, received: a call from the script}
  - {code: cut_calls.messages.minicpmv.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.minimax_m2.in_name.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.minimax_m2.before_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.minimax_m2.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.minimax_m2.in_closing.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.minimax_m2.in_second_call.unary.passed_off, received: a call from the script}
  - {code: cut_calls.messages.minimax_m2.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.muse_glimmer.in_second_call.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.nemotron_v3.in_name.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.nemotron_v3.before_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.nemotron_v3.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.nemotron_v3.in_closing.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.nemotron_v3.in_second_call.unary.passed_off, received: a call from the script}
  - {code: cut_calls.messages.nemotron_v3.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.openai.before_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.openai.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.plamo3.in_name.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.plamo3.before_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.plamo3.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.plamo3.in_second_call.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.poolside_v1.in_second_call.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.qwen3_coder.in_name.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.qwen3_coder.before_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.qwen3_coder.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.qwen3_coder.in_closing.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.qwen3_coder.in_second_call.unary.passed_off, received: a call from the script}
  - {code: cut_calls.messages.qwen3_coder.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.seed_oss.in_name.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.seed_oss.before_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.seed_oss.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.seed_oss.in_closing.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.seed_oss.in_second_call.unary.passed_off, received: a call from the script}
  - {code: cut_calls.messages.seed_oss.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.step3p5.in_name.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.step3p5.before_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.step3p5.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.step3p5.in_closing.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.step3p5.in_second_call.unary.passed_off, received: a call from the script}
  - {code: cut_calls.messages.step3p5.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.minimax_m3.in_name.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.minimax_m3.before_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.minimax_m3.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.minimax_m3.in_closing.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.minimax_m3.in_second_call.unary.passed_off, received: a call from the script}
  - {code: cut_calls.messages.minimax_m3.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.mistral.in_opening.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.mistral.in_name.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.mistral.before_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.mistral.in_value.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.mistral.in_closing.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.mistral.in_second_call.unary.passed_off, received: a call from the script}
  - {code: cut_calls.chat.minicpm5.in_second_call.unary.passed_off, received: a call from the script}

- reason: several tokens in one delta lose or change calls or text
  releases: [0.32.0, 0.36.0]
  failures:
  - {code: delta_sizes.apertus.text_first.several, received: text that ends early}
  - {code: delta_sizes.deepseek_r1.no_arguments.all, received: text that is empty}
  - {code: delta_sizes.deepseek_r1.several.all, received: text that is empty}
  - {code: delta_sizes.deepseek_r1.typed.all, received: text that is empty}
  - {code: delta_sizes.deepseek_r1.nested.all, received: text that is empty}
  - {code: delta_sizes.deepseek_r1.object_last.all, received: text that is empty}
  - {code: delta_sizes.deepseek_r1.escaped.all, received: text that is empty}
  - {code: delta_sizes.deepseek_r1.spaced.all, received: text that is empty}
  - {code: delta_sizes.deepseek_r1.non_ascii.all, received: text that is empty}
  - {code: delta_sizes.deepseek_r1.after_result.all, received: text that is empty}
  - {code: delta_sizes.deepseek_r1.any_order.all, received: text that is empty}
  - {code: delta_sizes.deepseek_r1.like_json.all, received: text that is empty}
  - {code: delta_sizes.deepseek_r1.described.all, received: text that is empty}
  - {code: delta_sizes.deepseek_r1.numbered_characters.all, received: text that is empty}
  - {code: delta_sizes.deepseek_r1.text_first.all, received: text that is empty}
  - {code: delta_sizes.deepseek_r1.false_start_then_call.all, received: text that is empty}
  - {code: delta_sizes.deepseek_r1.text_last.all, received: text that is empty}
  - {code: delta_sizes.deepseek_r1.then_call.all, received: text with a part missing}
  - {code: delta_sizes.deepseek_r1.then_text_and_call.all, received: text with a part missing}
  - {code: delta_sizes.deepseek_v3.no_arguments.all, received: text that is empty}
  - {code: delta_sizes.deepseek_v3.several.all, received: text that is empty}
  - {code: delta_sizes.deepseek_v3.several.several, received: text with a part missing}
  - {code: delta_sizes.deepseek_v3.typed.all, received: text that is empty}
  - {code: delta_sizes.deepseek_v3.nested.all, received: text that is empty}
  - {code: delta_sizes.deepseek_v3.object_last.all, received: text that is empty}
  - {code: delta_sizes.deepseek_v3.escaped.all, received: text that is empty}
  - {code: delta_sizes.deepseek_v3.spaced.all, received: text that is empty}
  - {code: delta_sizes.deepseek_v3.non_ascii.all, received: text that is empty}
  - {code: delta_sizes.deepseek_v3.after_result.all, received: text that is empty}
  - {code: delta_sizes.deepseek_v3.any_order.all, received: text that is empty}
  - {code: delta_sizes.deepseek_v3.like_json.all, received: text that is empty}
  - {code: delta_sizes.deepseek_v3.described.all, received: text that is empty}
  - {code: delta_sizes.deepseek_v3.numbered_characters.all, received: text that is empty}
  - {code: delta_sizes.deepseek_v3.text_first.all, received: text with a part missing}
  - {code: delta_sizes.deepseek_v3.text_first.several, received: text that ends early}
  - {code: delta_sizes.deepseek_v3.false_start_then_call.all, received: text with a part missing}
  - {code: delta_sizes.deepseek_v3.text_last.all, received: text that is empty}
  - {code: delta_sizes.deepseek_v31.no_arguments.several, received: text with a part missing}
  - {code: delta_sizes.deepseek_v31.no_arguments.all, received: text that is empty}
  - {code: delta_sizes.deepseek_v31.several.several, received: text with a part missing}
  - {code: delta_sizes.deepseek_v31.several.all, received: text that is empty}
  - {code: delta_sizes.deepseek_v31.typed.all, received: text that is empty}
  - {code: delta_sizes.deepseek_v31.nested.several, received: text from the script}
  - {code: delta_sizes.deepseek_v31.nested.all, received: text that is empty}
  - {code: delta_sizes.deepseek_v31.object_last.several, received: text from the script}
  - {code: delta_sizes.deepseek_v31.object_last.all, received: text that is empty}
  - {code: delta_sizes.deepseek_v31.escaped.all, received: text that is empty}
  - {code: delta_sizes.deepseek_v31.spaced.all, received: text that is empty}
  - {code: delta_sizes.deepseek_v31.non_ascii.all, received: text that is empty}
  - {code: delta_sizes.deepseek_v31.after_result.all, received: text that is empty}
  - {code: delta_sizes.deepseek_v31.any_order.several, received: text from the script}
  - {code: delta_sizes.deepseek_v31.any_order.all, received: text that is empty}
  - {code: delta_sizes.deepseek_v31.like_json.all, received: text that is empty}
  - {code: delta_sizes.deepseek_v31.described.all, received: text that is empty}
  - {code: delta_sizes.deepseek_v31.numbered_characters.all, received: text that is empty}
  - {code: delta_sizes.deepseek_v31.text_first.all, received: text with a part missing}
  - {code: delta_sizes.deepseek_v31.text_first.several, received: text with a part missing}
  - {code: delta_sizes.deepseek_v31.false_start_then_call.all, received: text with a part missing}
  - {code: delta_sizes.deepseek_v31.text_last.all, received: text that is empty}
  - {code: delta_sizes.deepseek_v31.then_call.all, received: text with a part missing}
  - {code: delta_sizes.deepseek_v31.then_text_and_call.several, received: text that ends early}
  - {code: delta_sizes.deepseek_v31.then_text_and_call.all, received: text with a part missing}
  - {code: delta_sizes.ernie45.several.all, received: text with a part missing}
  - {code: delta_sizes.ernie45.only_text.all, received: text from the script}
  - {code: delta_sizes.ernie45.text_first.all, received: text from the script}
  - {code: delta_sizes.ernie45.text_first.several, received: text from the script}
  - {code: delta_sizes.ernie45.false_start.all, received: text from the script}
  - {code: delta_sizes.ernie45.false_start_last.all, received: text from the script}
  - {code: delta_sizes.ernie45.false_start_then_call.several, received: text from the script}
  - {code: delta_sizes.ernie45.false_start_then_call.all, received: text from the script}
  - {code: delta_sizes.ernie45.bracket_first.all, received: text from the script}
  - {code: delta_sizes.ernie45.brace_first.all, received: text from the script}
  - {code: delta_sizes.ernie45.then_text.several, received: text that goes on too long}
  - {code: delta_sizes.ernie45.then_text.all, received: text that goes on too long}
  - {code: delta_sizes.ernie45.false_end.several, received: text that goes on too long}
  - {code: delta_sizes.ernie45.false_end.all, received: text that goes on too long}
  - {code: delta_sizes.ernie45.no_answer.several, received: text from the script}
  - {code: delta_sizes.ernie45.no_answer.all, received: text from the script}
  - {code: delta_sizes.ernie45.then_text_and_call.all, received: text from the script}
  - {code: delta_sizes.ernie45.then_text_and_call.several, received: text from the script}
  - {code: delta_sizes.ernie45.with_tools.all, received: text from the script}
  - {code: delta_sizes.functiongemma.no_arguments.all, received: text that is empty}
  - {code: delta_sizes.functiongemma.several.several, received: text with a part missing}
  - {code: delta_sizes.functiongemma.several.all, received: text from the script}
  - {code: delta_sizes.functiongemma.typed.all, received: text that is empty}
  - {code: delta_sizes.functiongemma.nested.all, received: text with a part missing}
  - {code: delta_sizes.functiongemma.escaped.all, received: text with a part missing}
  - {code: delta_sizes.functiongemma.spaced.all, received: text with a part missing}
  - {code: delta_sizes.functiongemma.non_ascii.all, received: text with a part missing}
  - {code: delta_sizes.functiongemma.after_result.all, received: text with a part missing}
  - {code: delta_sizes.functiongemma.any_order.all, received: text with a part missing}
  - {code: delta_sizes.functiongemma.like_json.all, received: text with a part missing}
  - {code: delta_sizes.functiongemma.text_first.several, received: text that ends early}
  - {code: delta_sizes.functiongemma.text_first.all, received: text with a part missing}
  - {code: delta_sizes.functiongemma.false_start_then_call.all, received: text with a part missing}
  - {code: delta_sizes.functiongemma.text_last.several, received: text from the script}
  - {code: delta_sizes.functiongemma.text_last.all, received: text with a part missing}
  - {code: delta_sizes.gigachat3.typed.all, received: text with a part missing}
  - {code: delta_sizes.gigachat3.nested.all, received: text with a part missing}
  - {code: delta_sizes.gigachat3.object_last.all, received: text with a part missing}
  - {code: delta_sizes.gigachat3.escaped.all, received: text with a part missing}
  - {code: delta_sizes.gigachat3.spaced.all, received: text with a part missing}
  - {code: delta_sizes.gigachat3.non_ascii.all, received: text with a part missing}
  - {code: delta_sizes.gigachat3.after_result.all, received: text with a part missing}
  - {code: delta_sizes.gigachat3.any_order.all, received: text with a part missing}
  - {code: delta_sizes.gigachat3.like_json.all, received: text with a part missing}
  - {code: delta_sizes.gigachat3.described.all, received: text with a part missing}
  - {code: delta_sizes.gigachat3.numbered_characters.all, received: text with a part missing}
  - {code: delta_sizes.gigachat3.text_first.all, received: text with a part missing}
  - {code: delta_sizes.gigachat3.false_start_then_call.all, received: text with a part missing}
  - {code: delta_sizes.granite.then_text.all, received: text from the script}
  - {code: delta_sizes.granite.false_end.all, received: text from the script}
  - {code: delta_sizes.granite.no_answer.all, received: text with a part missing}
  - {code: delta_sizes.granite.then_call.several, received: text with a part missing}
  - {code: delta_sizes.granite.then_call.all, received: text with a part missing}
  - {code: delta_sizes.granite.with_tools.all, received: text from the script}
  - {code: delta_sizes.granite-20b-fc.no_arguments.all, received: text that is empty}
  - {code: delta_sizes.granite-20b-fc.several.all, received: text that is empty}
  - {code: delta_sizes.granite-20b-fc.typed.all, received: text that is empty}
  - {code: delta_sizes.granite-20b-fc.nested.all, received: text that is empty}
  - {code: delta_sizes.granite-20b-fc.object_last.all, received: text that is empty}
  - {code: delta_sizes.granite-20b-fc.escaped.all, received: text that is empty}
  - {code: delta_sizes.granite-20b-fc.spaced.all, received: text that is empty}
  - {code: delta_sizes.granite-20b-fc.non_ascii.all, received: text that is empty}
  - {code: delta_sizes.granite-20b-fc.after_result.all, received: text that is empty}
  - {code: delta_sizes.granite-20b-fc.any_order.all, received: text that is empty}
  - {code: delta_sizes.granite-20b-fc.like_json.all, received: text that is empty}
  - {code: delta_sizes.granite-20b-fc.described.all, received: text that is empty}
  - {code: delta_sizes.granite-20b-fc.numbered_characters.all, received: text that is empty}
  - {code: delta_sizes.granite-20b-fc.false_start.several, received: text with a part missing}
  - {code: delta_sizes.granite-20b-fc.false_start.all, received: text with a part missing}
  - {code: delta_sizes.hunyuan_a13b.no_arguments.all, received: text with a part missing}
  - {code: delta_sizes.hunyuan_a13b.several.all, received: text with a part missing}
  - {code: delta_sizes.hunyuan_a13b.several.several, received: text from the script}
  - {code: delta_sizes.hunyuan_a13b.typed.all, received: text with a part missing}
  - {code: delta_sizes.hunyuan_a13b.nested.all, received: text with a part missing}
  - {code: delta_sizes.hunyuan_a13b.object_last.all, received: text with a part missing}
  - {code: delta_sizes.hunyuan_a13b.escaped.all, received: text with a part missing}
  - {code: delta_sizes.hunyuan_a13b.spaced.all, received: text with a part missing}
  - {code: delta_sizes.hunyuan_a13b.non_ascii.all, received: text with a part missing}
  - {code: delta_sizes.hunyuan_a13b.after_result.all, received: text with a part missing}
  - {code: delta_sizes.hunyuan_a13b.any_order.all, received: text with a part missing}
  - {code: delta_sizes.hunyuan_a13b.like_json.all, received: text with a part missing}
  - {code: delta_sizes.hunyuan_a13b.described.all, received: text with a part missing}
  - {code: delta_sizes.hunyuan_a13b.numbered_characters.all, received: text with a part missing}
  - {code: delta_sizes.hunyuan_a13b.text_last.all, received: text with a part missing}
  - {code: delta_sizes.internlm.text_first.all, received: text with a part missing}
  - {code: delta_sizes.internlm.false_start_then_call.all, received: text with a part missing}
  - {code: delta_sizes.muse_glimmer.several.all, received: text with a part missing}
  - {code: delta_sizes.olmo3.then_text.all, received: text from the script}
  - {code: delta_sizes.olmo3.false_end.all, received: text from the script}
  - {code: delta_sizes.olmo3.then_call.all, received: text with a part missing}
  - {code: delta_sizes.olmo3.with_tools.all, received: text from the script}
  - {code: delta_sizes.plamo3.then_call.all, received: text with a part missing}
  - {code: delta_sizes.plamo3.then_text_and_call.all, received: text with a part missing}
  - {code: delta_sizes.step3.no_arguments.all, received: text that is empty}
  - {code: delta_sizes.step3.several.all, received: text that is empty}
  - {code: delta_sizes.step3.several.several, received: text from the script}
  - {code: delta_sizes.step3.typed.all, received: text that is empty}
  - {code: delta_sizes.step3.nested.all, received: text that is empty}
  - {code: delta_sizes.step3.object_last.all, received: text that is empty}
  - {code: delta_sizes.step3.escaped.all, received: text that is empty}
  - {code: delta_sizes.step3.spaced.all, received: text that is empty}
  - {code: delta_sizes.step3.non_ascii.all, received: text that is empty}
  - {code: delta_sizes.step3.after_result.all, received: text that is empty}
  - {code: delta_sizes.step3.any_order.all, received: text that is empty}
  - {code: delta_sizes.step3.like_json.all, received: text that is empty}
  - {code: delta_sizes.step3.described.all, received: text that is empty}
  - {code: delta_sizes.step3.text_first.all, received: text with a part missing}
  - {code: delta_sizes.step3.false_start_then_call.all, received: text with a part missing}
  - {code: delta_sizes.step3.text_last.all, received: text that is empty}
  - {code: delta_sizes.step3.then_call.all, received: text with a part missing}
  - {code: delta_sizes.step3.then_text_and_call.all, received: text with a part missing}
  - {code: delta_sizes.xlam.several.all, received: text with a part missing}
  - {code: delta_sizes.xlam.several.several, received: text from the script}
  - {code: delta_sizes.xlam.typed.several, received: text from the script}
  - {code: delta_sizes.xlam.spaced.several, received: text from the script}
  - {code: delta_sizes.xlam.non_ascii.several, received: text from the script}
  - {code: delta_sizes.xlam.after_result.several, received: text from the script}
  - {code: delta_sizes.xlam.any_order.several, received: text from the script}
  - {code: delta_sizes.xlam.like_json.several, received: text from the script}
  - {code: delta_sizes.xlam.described.several, received: text from the script}
  - {code: delta_sizes.xlam.numbered_characters.several, received: text from the script}

- reason: several tokens in one delta lose or change calls or text
  releases: [0.32.0]
  failures:
  - {code: delta_sizes.functiongemma.object_last.all, received: text that is empty}
  - {code: delta_sizes.functiongemma.described.all, received: text that is empty}
  - {code: delta_sizes.jamba.no_arguments.all, received: text that is empty}
  - {code: delta_sizes.jamba.several.all, received: text that is empty}
  - {code: delta_sizes.jamba.typed.several, received: text from the script}
  - {code: delta_sizes.jamba.typed.all, received: text that is empty}
  - {code: delta_sizes.jamba.nested.several, received: text from the script}
  - {code: delta_sizes.jamba.nested.all, received: text that is empty}
  - {code: delta_sizes.jamba.object_last.all, received: text that is empty}
  - {code: delta_sizes.jamba.escaped.several, received: text from the script}
  - {code: delta_sizes.jamba.escaped.all, received: text that is empty}
  - {code: delta_sizes.jamba.spaced.all, received: text that is empty}
  - {code: delta_sizes.jamba.non_ascii.all, received: text that is empty}
  - {code: delta_sizes.jamba.after_result.all, received: text that is empty}
  - {code: delta_sizes.jamba.any_order.several, received: text from the script}
  - {code: delta_sizes.jamba.any_order.all, received: text that is empty}
  - {code: delta_sizes.jamba.like_json.all, received: text that is empty}
  - {code: delta_sizes.jamba.described.all, received: text that is empty}
  - {code: delta_sizes.jamba.numbered_characters.all, received: text that is empty}
  - {code: delta_sizes.jamba.text_first.several, received: text that ends early}
  - {code: delta_sizes.jamba.text_first.all, received: text with a part missing}
  - {code: delta_sizes.jamba.false_start_then_call.all, received: text with a part missing}
  - {code: delta_sizes.jamba.text_last.all, received: text that is empty}

- reason: several tokens in one delta lose or change calls or text
  releases: [0.32.0]
  until: 0.36.0
  failures:
  - {code: delta_sizes.granite.then_text.several, received: text from the script}
  - {code: delta_sizes.granite.false_end.several, received: text from the script}
  - {code: delta_sizes.granite.no_answer.several, received: text from the script}
  - {code: delta_sizes.granite.cut.several, received: text from the script}
  - {code: delta_sizes.granite.cut.all, received: text from the script}
  - {code: delta_sizes.granite.with_tools.several, received: text from the script}
  - {code: delta_sizes.hy_v4.several.all, received: text from the script}
  - {code: delta_sizes.hy_v4.several.several, received: text from the script}
  - {code: delta_sizes.minicpm5.several.all, received: text with a part missing}
  - {code: delta_sizes.minicpm5.text_first.all, received: text with a part missing}
  - {code: delta_sizes.minicpm5.false_start_then_call.all, received: text with a part missing}
  - {code: delta_sizes.minicpm5.then_call.all, received: text with a part missing}
  - {code: delta_sizes.minicpm5.then_text_and_call.all, received: text with a part missing}

- reason: a malformed or unfinished call ends with the finish reason `tool_calls`
  releases: [0.32.0, 0.36.0]
  failures:
  - {code: malformed_calls.chat.apertus.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.apertus.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.apertus.bad_json.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.apertus.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.apertus.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.apertus.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.apertus.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.deepseek_r1.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.deepseek_r1.bad_json.unary.not_json, received: a call from the script}
  - {code: malformed_calls.chat.deepseek_r1.bad_json.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.deepseek_r1.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.deepseek_r1.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.deepseek_v3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.deepseek_v3.bad_json.unary.not_json, received: a call from the script}
  - {code: malformed_calls.chat.deepseek_v3.bad_json.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.deepseek_v3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.deepseek_v3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.deepseek_v31.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.deepseek_v31.bad_json.unary.not_json, received: a call from the script}
  - {code: malformed_calls.chat.deepseek_v31.bad_json.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.deepseek_v31.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.deepseek_v31.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.deepseek_v32.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.deepseek_v32.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.deepseek_v32.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.deepseek_v32.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.deepseek_v32.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.deepseek_v32.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.deepseek_v4.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.deepseek_v4.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.deepseek_v4.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.deepseek_v4.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.deepseek_v4.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.deepseek_v4.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.deepseek_v41.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.deepseek_v41.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.deepseek_v41.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.deepseek_v41.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.deepseek_v41.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.deepseek_v41.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.functiongemma.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.functiongemma.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.functiongemma.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.functiongemma.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.functiongemma.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.functiongemma.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.gemma4.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.gemma4.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.gemma4.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.gemma4.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.gemma4.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.gemma4.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.gigachat3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.gigachat3.bad_json.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.gigachat3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.gigachat3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.granite.unfinished.unary.not_json, received: a call from the script}
  - {code: malformed_calls.chat.granite.bad_json.unary.not_json, received: a call from the script}
  - {code: malformed_calls.responses.granite.unfinished.unary.not_json, received: a call from the script}
  - {code: malformed_calls.chat.granite-20b-fc.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.granite-20b-fc.bad_json.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.granite-20b-fc.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.granite-20b-fc.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.hunyuan_a13b.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.hunyuan_a13b.bad_json.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.hunyuan_a13b.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.hunyuan_a13b.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.hy_v3.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.hy_v3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.hy_v3.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.hy_v3.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.hy_v3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.hy_v4.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.hy_v4.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.inkling.unfinished.unary.not_json, received: a call from the script}
  - {code: malformed_calls.chat.inkling.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.inkling.bad_json.unary.not_json, received: a call from the script}
  - {code: malformed_calls.chat.inkling.bad_json.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.inkling.unfinished.unary.not_json, received: a call from the script}
  - {code: malformed_calls.responses.inkling.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.inkling.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.internlm.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.internlm.bad_json.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.internlm.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.internlm.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.kimi_k2.unfinished.unary.not_json, received: a call from the script}
  - {code: malformed_calls.chat.kimi_k2.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.kimi_k2.bad_json.unary.not_json, received: a call from the script}
  - {code: malformed_calls.chat.kimi_k2.bad_json.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.kimi_k2.unfinished.unary.not_json, received: a call from the script}
  - {code: malformed_calls.responses.kimi_k2.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.kimi_k2.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.lfm2.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.lfm2.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.lfm2.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.ling3.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.ling3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.ling3.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.ling3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.ling3.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.ling3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.llama3_json.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.llama3_json.bad_json.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.llama3_json.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.llama3_json.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.llama4_json.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.llama4_json.bad_json.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.llama4_pythonic.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.llama4_pythonic.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.llama4_pythonic.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.longcat.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.longcat.bad_json.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.longcat.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.longcat.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.mimo.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.mimo.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.mimo.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.mimo.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.mimo.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.mimo.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.minicpmv.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.minicpmv.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.minicpmv.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.minicpmv.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.minicpmv.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.minicpmv.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.minimax_m2.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.minimax_m2.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.minimax_m2.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.minimax_m2.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.minimax_m2.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.minimax_m2.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.mistral_nemo.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.mistral_nemo.bad_json.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.mistral_nemo.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.mistral_nemo.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.nemotron_v3.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.nemotron_v3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.nemotron_v3.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.nemotron_v3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.nemotron_v3.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.nemotron_v3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.openai.unfinished.unary.not_json, received: a call from the script}
  - {code: malformed_calls.chat.openai.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.openai.bad_json.unary.not_json, received: a call from the script}
  - {code: malformed_calls.chat.openai.bad_json.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.openai.unfinished.unary.not_json, received: a call from the script}
  - {code: malformed_calls.responses.openai.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.openai.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.plamo3.unfinished.unary.not_json, received: a call from the script}
  - {code: malformed_calls.chat.plamo3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.plamo3.bad_json.unary.not_json, received: a call from the script}
  - {code: malformed_calls.chat.plamo3.bad_json.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.plamo3.unfinished.unary.not_json, received: a call from the script}
  - {code: malformed_calls.responses.plamo3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.plamo3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.poolside_v1.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.poolside_v1.prose_inside.streamed.no_call, received: a call from the script}
  - {code: malformed_calls.chat.pythonic.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.pythonic.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.pythonic.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.qwen3_coder.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.qwen3_coder.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.qwen3_coder.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.qwen3_coder.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.qwen3_coder.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.qwen3_coder.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.qwen3_json.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.qwen3_json.bad_json.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.qwen3_json.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.qwen3_json.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.seed_oss.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.seed_oss.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.seed_oss.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.seed_oss.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.seed_oss.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.seed_oss.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.step3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.step3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.step3.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.step3p5.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.step3p5.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.step3p5.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.step3p5.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.step3p5.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.step3p5.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.xlam.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.xlam.bad_json.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.xlam.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.xlam.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.mistral_v3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.mistral_v3.bad_json.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.mistral_v3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.mistral_v3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.minimax_m3.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.minimax_m3.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.minimax_m3.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.minimax_m3.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.minimax_m3.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.minimax_m3.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.mistral.unfinished.unary.not_json, received: a call from the script}
  - {code: malformed_calls.responses.mistral.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.poolside_v1.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.poolside_v1.unfinished.streamed.not_json, received: a call from the script}

- reason: a malformed or unfinished call ends with the finish reason `tool_calls`
  releases: [0.32.0]
  failures:
  - {code: malformed_calls.chat.jamba.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.jamba.bad_json.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.jamba.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.jamba.unfinished.streamed.passed_off, received: a call from the script}

- reason: a malformed or unfinished call ends with the finish reason `tool_calls`
  releases: [0.32.0]
  until: 0.36.0
  failures:
  - {code: malformed_calls.responses.llama4_json.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.llama4_json.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.minicpm5.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.minicpm5.unfinished.streamed.passed_off, received: a call from the script}

- reason: text between two calls is read differently streamed and unary
  releases: [0.32.0, 0.36.0]
  failures:
  - {code: odd_turns.apertus.text_between.calls, received: text from the script}
  - {code: odd_turns.deepseek_r1.text_between.text, received: text from the script}
  - {code: odd_turns.deepseek_v3.text_between.text, received: text from the script}
  - {code: odd_turns.deepseek_v31.text_between.text, received: text from the script}
  - {code: odd_turns.dots.text_between.text, received: text from the script}
  - {code: odd_turns.functiongemma.text_between.text, received: text from the script}
  - {code: odd_turns.gemma4.text_between.text, received: text from the script}
  - {code: odd_turns.glm45.text_between.calls, received: text from the script}
  - {code: odd_turns.glm47.text_between.text, received: text from the script}
  - {code: odd_turns.hunyuan_a13b.text_between.calls, received: text from the script}
  - {code: odd_turns.hy_v4.text_between.calls, received: text from the script}
  - {code: odd_turns.lfm2.text_between.text, received: text from the script}
  - {code: odd_turns.ling3.text_between.text, received: text from the script}
  - {code: odd_turns.mimo.text_between.text, received: text from the script}
  - {code: odd_turns.minicpm5.text_between.text, received: text from the script}
  - {code: odd_turns.minicpmv.text_between.text, received: text from the script}
  - {code: odd_turns.minimax_m2.text_between.text, received: text from the script}
  - {code: odd_turns.nemotron_v3.text_between.text, received: text from the script}
  - {code: odd_turns.plamo3.text_between.text, received: text from the script}
  - {code: odd_turns.poolside_v1.text_between.text, received: text from the script}
  - {code: odd_turns.qwen3_coder.text_between.text, received: text from the script}
  - {code: odd_turns.qwen_xml.text_between.text, received: text from the script}
  - {code: odd_turns.seed_oss.text_between.text, received: text from the script}
  - {code: odd_turns.step3p5.text_between.text, received: text from the script}

- reason: text between two calls is read differently streamed and unary
  releases: [0.32.0]
  failures:
  - {code: odd_turns.jamba.text_between.calls, received: text from the script}
  - {code: odd_turns.glm.text_between.text, received: text from the script}

- reason: text that only begins like a marker is lost
  releases: [0.32.0, 0.36.0]
  failures:
  - {code: text_beside_calls.chat.apertus.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.dots.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.functiongemma.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.granite-20b-fc.false_start.streamed.text_changed, received: text with a part missing}
  - {code: text_beside_calls.chat.granite4.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.longcat.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.muse_glimmer.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.phi4_mini_json.false_start.streamed.text_lost, received: text that is empty}
  - {code: text_beside_calls.chat.phi4_mini_json.false_start_last.streamed.text_lost, received: text that is empty}
  - {code: text_beside_calls.chat.poolside_v1.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.qwen3_json.false_start_last.streamed.text_end_lost, received: text that ends early}
  - {code: text_beside_calls.chat.step3.false_start_last.streamed.text_end_lost, received: text that ends early}

- reason: a marker inside a string argument is taken for the real one, and the call is lost or changed
  releases: [0.32.0, 0.36.0]
  failures:
  - {code: delta_sizes.deepseek_r1.opening_inside.all, received: text that is empty}
  - {code: delta_sizes.deepseek_r1.closing_inside.all, received: text that is empty}
  - {code: delta_sizes.deepseek_r1.end_inside_call.all, received: text with a part missing}
  - {code: delta_sizes.deepseek_v3.opening_inside.all, received: text that is empty}
  - {code: delta_sizes.deepseek_v3.closing_inside.all, received: text that is empty}
  - {code: delta_sizes.deepseek_v31.opening_inside.all, received: text that is empty}
  - {code: delta_sizes.deepseek_v31.closing_inside.all, received: text that is empty}
  - {code: delta_sizes.deepseek_v31.end_inside_call.all, received: text with a part missing}
  - {code: call_parsing.chat.deepseek_v32.closing_inside.unary.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.deepseek_v32.closing_inside.streamed.not_json, received: a call with a part missing}
  - {code: call_parsing.chat.deepseek_v4.closing_inside.unary.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.deepseek_v4.closing_inside.streamed.not_json, received: a call with a part missing}
  - {code: reasoning_split.chat.deepseek_v4.end_inside_call.unary.arguments, received: a call with a part missing}
  - {code: reasoning_split.chat.deepseek_v41.end_inside_call.unary.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.dots.closing_inside.unary.no_call, received: text from the script}
  - {code: call_parsing.chat.dots.closing_inside.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.ernie45.closing_inside.streamed.no_call, received: text that is empty}
  - {code: delta_sizes.ernie45.end_inside_call.all, received: text with a part missing}
  - {code: call_parsing.chat.functiongemma.opening_inside.streamed.not_json, received: a call with a part missing}
  - {code: delta_sizes.functiongemma.closing_inside.all, received: text with a part missing}
  - {code: call_parsing.chat.granite.opening_inside.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.granite.closing_inside.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.granite-20b-fc.opening_inside.unary.no_call, received: text from the script}
  - {code: call_parsing.chat.granite-20b-fc.closing_inside.unary.no_call, received: text from the script}
  - {code: delta_sizes.granite-20b-fc.opening_inside.all, received: text that is empty}
  - {code: delta_sizes.granite-20b-fc.closing_inside.all, received: text that is empty}
  - {code: call_parsing.chat.granite4.opening_inside.unary.no_call, received: text from the script}
  - {code: call_parsing.chat.granite4.closing_inside.unary.no_call, received: text from the script}
  - {code: call_parsing.chat.granite4.closing_inside.streamed.no_call, received: text from the script}
  - {code: delta_sizes.granite4.closing_inside.all, received: text that is empty}
  - {code: call_parsing.chat.hf.closing_inside.unary.no_call, received: text from the script}
  - {code: call_parsing.chat.hf.closing_inside.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.hunyuan_a13b.opening_inside.streamed.text_has_marker, received: text from the script}
  - {code: call_parsing.chat.hunyuan_a13b.closing_inside.unary.no_call, received: text from the script}
  - {code: call_parsing.chat.hunyuan_a13b.closing_inside.streamed.text_has_marker, received: text from the script}
  - {code: delta_sizes.hunyuan_a13b.opening_inside.all, received: text with a part missing}
  - {code: delta_sizes.hunyuan_a13b.closing_inside.all, received: text from the script}
  - {code: call_parsing.chat.hy_v3.opening_inside.streamed.arguments, received: a call with a part missing}
  - {code: delta_sizes.hy_v3.opening_inside.several, received: text with a part missing}
  - {code: delta_sizes.hy_v3.opening_inside.all, received: text with a part missing}
  - {code: call_parsing.chat.hy_v4.opening_inside.streamed.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.hy_v4.closing_inside.unary.no_call, received: text from the script}
  - {code: delta_sizes.hy_v4.opening_inside.all, received: text with a part missing}
  - {code: call_parsing.chat.k2_horizon.closing_inside.unary.no_call, received: text from the script}
  - {code: call_parsing.chat.k2_horizon.closing_inside.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.kimi_k2.closing_inside.unary.not_json, received: a call with a part missing}
  - {code: call_parsing.chat.kimi_k2.closing_inside.streamed.not_json, received: a call with a part missing}
  - {code: delta_sizes.kimi_k2.end_inside_call.all, received: text with a part missing}
  - {code: reasoning_split.chat.kimi_k2.end_inside_call.unary.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.lfm2.closing_inside.unary.no_call, received: text from the script}
  - {code: call_parsing.chat.lfm2.closing_inside.streamed.not_json, received: a call with a part missing}
  - {code: delta_sizes.lfm2.closing_inside.several, received: text from the script}
  - {code: delta_sizes.lfm2.closing_inside.all, received: text from the script}
  - {code: call_parsing.chat.ling3.closing_inside.unary.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.ling3.closing_inside.streamed.not_json, received: a call with a part missing}
  - {code: delta_sizes.ling3.end_inside_call.all, received: text with a part missing}
  - {code: reasoning_split.chat.ling3.end_inside_call.unary.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.longcat.closing_inside.unary.no_call, received: text from the script}
  - {code: call_parsing.chat.longcat.closing_inside.streamed.not_json, received: a call with a part missing}
  - {code: delta_sizes.mimo.end_inside_call.all, received: text from the script}
  - {code: reasoning_split.chat.mimo.end_inside_call.unary.arguments, received: a call with a part missing}
  - {code: reasoning_split.chat.minicpm5.end_inside_call.unary.arguments, received: a call with a part missing}
  - {code: delta_sizes.minicpmv.end_inside_call.all, received: text from the script}
  - {code: reasoning_split.chat.minicpmv.end_inside_call.unary.arguments, received: a call with a part missing}
  - {code: delta_sizes.minimax_m2.end_inside_call.all, received: text from the script}
  - {code: reasoning_split.chat.minimax_m2.end_inside_call.unary.arguments, received: a call with a part missing}
  - {code: delta_sizes.nemotron_v3.end_inside_call.all, received: text from the script}
  - {code: reasoning_split.chat.nemotron_v3.end_inside_call.unary.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.olmo3.opening_inside.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.olmo3.closing_inside.unary.no_call, received: text from the script}
  - {code: call_parsing.chat.olmo3.closing_inside.streamed.no_call, received: text from the script}
  - {code: delta_sizes.olmo3.end_inside_call.all, received: text with a part missing}
  - {code: reasoning_split.chat.olmo3.end_inside_call.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.poolside_v1.closing_inside.unary.arguments, received: a call with a part missing}
  - {code: delta_sizes.qwen3_coder.end_inside_call.all, received: text from the script}
  - {code: reasoning_split.chat.qwen3_coder.end_inside_call.unary.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.qwen3_json.closing_inside.unary.no_call, received: text from the script}
  - {code: call_parsing.chat.qwen3_json.closing_inside.streamed.not_json, received: a call with a part missing}
  - {code: delta_sizes.qwen_xml.end_inside_call.all, received: text from the script}
  - {code: delta_sizes.seed_oss.end_inside_call.all, received: text from the script}
  - {code: reasoning_split.chat.seed_oss.end_inside_call.unary.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.step3.closing_inside.unary.no_call, received: text from the script}
  - {code: delta_sizes.step3.opening_inside.all, received: text that is empty}
  - {code: delta_sizes.step3.closing_inside.all, received: text that is empty}
  - {code: delta_sizes.step3.end_inside_call.all, received: text with a part missing}
  - {code: delta_sizes.step3p5.end_inside_call.all, received: text from the script}
  - {code: reasoning_split.chat.step3p5.end_inside_call.unary.arguments, received: a call with a part missing}

- reason: a marker inside a string argument is taken for the real one, and the call is lost or changed
  releases: [0.32.0]
  until: 0.36.0
  failures:
  - {code: call_parsing.chat.functiongemma.closing_inside.streamed.text_has_marker, received: text from the script}
  - {code: call_parsing.chat.minicpm5.opening_inside.streamed.not_json, received: a call from the script}
  - {code: call_parsing.chat.minicpm5.closing_inside.unary.no_call, received: text from the script}
  - {code: call_parsing.chat.minicpm5.closing_inside.streamed.not_json, received: a call with a part missing}
  - {code: delta_sizes.minicpm5.closing_inside.all, received: text that ends early}
  - {code: delta_sizes.minicpm5.end_inside_call.all, received: text with a part missing}
  - {code: call_parsing.chat.step3.opening_inside.unary.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.step3.opening_inside.streamed.not_json, received: a call with a part missing}
  - {code: call_parsing.chat.step3.closing_inside.streamed.not_json, received: a call with a part missing}
  - {code: reasoning_split.chat.step3.end_inside_call.unary.arguments, received: a call with a part missing}
  - {code: reasoning_split.chat.step3.end_inside_call.streamed.not_json, received: a call with a part missing}

- reason: a marker inside a string argument is taken for the real one, and the call is lost or changed
  releases: [0.32.0]
  failures:
  - {code: delta_sizes.functiongemma.opening_inside.all, received: text that is empty}
  - {code: call_parsing.chat.jamba.opening_inside.streamed.not_json, received: a call with a part missing}
  - {code: call_parsing.chat.jamba.closing_inside.unary.no_call, received: text from the script}
  - {code: call_parsing.chat.jamba.closing_inside.streamed.arguments, received: a call with a part missing}
  - {code: delta_sizes.jamba.opening_inside.several, received: text from the script}
  - {code: delta_sizes.jamba.opening_inside.all, received: text that is empty}
  - {code: delta_sizes.jamba.closing_inside.all, received: text that is empty}

- reason: a call with other white space, no closing tag or its name last is read differently streamed and unary
  releases: [0.32.0, 0.36.0]
  failures:
  - {code: odd_turns.deepseek_r1.more_line_breaks.calls, received: text from the script}
  - {code: odd_turns.deepseek_v3.more_line_breaks.calls, received: text from the script}
  - {code: odd_turns.dots.never_closed.text, received: text that is empty}
  - {code: odd_turns.gigachat3.name_last.calls, received: text from the script}
  - {code: odd_turns.granite.space_around.calls, received: text with a part missing}
  - {code: odd_turns.granite.tight_json.calls, received: text with a part missing}
  - {code: odd_turns.granite.name_last.calls, received: text with a part missing}
  - {code: odd_turns.granite.unknown_argument.calls, received: text with a part missing}
  - {code: odd_turns.granite-20b-fc.space_around.calls, received: text with a part missing}
  - {code: odd_turns.granite4.never_closed.text, received: text that is empty}
  - {code: odd_turns.hunyuan_a13b.space_around.text, received: text from the script}
  - {code: odd_turns.hunyuan_a13b.tight_json.text, received: text from the script}
  - {code: odd_turns.hunyuan_a13b.name_last.calls, received: text with a part missing}
  - {code: odd_turns.hunyuan_a13b.never_closed.calls, received: text from the script}
  - {code: odd_turns.hunyuan_a13b.unknown_argument.text, received: text from the script}
  - {code: odd_turns.hy_v4.never_closed.calls, received: text from the script}
  - {code: odd_turns.longcat.name_last.calls, received: text from the script}
  - {code: odd_turns.olmo3.space_around.calls, received: text with a part missing}
  - {code: odd_turns.olmo3.unknown_argument.calls, received: text with a part missing}
  - {code: odd_turns.phi4_mini_json.space_around.calls, received: text that is empty}
  - {code: odd_turns.phi4_mini_json.tight_json.calls, received: text that is empty}
  - {code: odd_turns.phi4_mini_json.name_last.calls, received: text that is empty}
  - {code: odd_turns.phi4_mini_json.unknown_argument.calls, received: text that is empty}
  - {code: odd_turns.poolside_v1.never_closed.calls, received: text from the script}
  - {code: odd_turns.qwen3_json.name_last.calls, received: text from the script}
  - {code: odd_turns.step3.never_closed.calls, received: text from the script}
  - {code: odd_turns.xlam.name_last.calls, received: text with a part missing}
  - {code: odd_turns.hermes.name_last.calls, received: text from the script}

- reason: a call with other white space, no closing tag or its name last is read differently streamed and unary
  releases: [0.32.0]
  until: 0.36.0
  failures:
  - {code: odd_turns.glm45.space_around.finish, received: text from the script}
  - {code: odd_turns.glm45.more_line_breaks.finish, received: text from the script}
  - {code: odd_turns.glm45.never_closed.finish, received: text from the script}
  - {code: odd_turns.glm45.unknown_argument.finish, received: text from the script}
  - {code: odd_turns.glm47.never_closed.finish, received: text from the script}
  - {code: odd_turns.glm47.unknown_argument.finish, received: text from the script}
  - {code: odd_turns.llama3_json.space_around.calls, received: text with a part missing}
  - {code: odd_turns.llama4_json.space_around.calls, received: text with a part missing}
  - {code: odd_turns.minicpm5.never_closed.calls, received: text from the script}

- reason: a call with other white space, no closing tag or its name last is read differently streamed and unary
  releases: [0.32.0]
  failures:
  - {code: odd_turns.jamba.tight_json.calls, received: text from the script}
  - {code: odd_turns.jamba.never_closed.calls, received: text from the script}
  - {code: odd_turns.jamba.unknown_argument.calls, received: text from the script}
  - {code: odd_turns.glm.never_closed.finish, received: text from the script}
  - {code: odd_turns.glm.unknown_argument.finish, received: text from the script}

- reason: when `max_tokens` cuts a call, the whole call or the text before it is lost or changed
  releases: [0.32.0]
  until: 0.36.0
  failures:
  - {code: cut_calls.responses.deepseek_v31.in_value.streamed.text_changed, received: text that ends early}

- reason: when `max_tokens` cuts a call, the whole call or the text before it is lost or changed
  releases: [0.32.0, 0.36.0]
  failures:
  - {code: cut_calls.chat.dots.in_second_call.streamed.call_lost, received: text from the script}
  - {code: cut_calls.chat.ernie45.in_second_call.unary.call_lost, received: text from the script}
  - {code: cut_calls.chat.phi4_mini_json.in_second_call.streamed.call_lost, received: text that is empty}

- reason: text beside a call is lost
  releases: [0.32.0]
  until: 0.36.0
  failures:
  - {code: reasoning_split.chat.deepseek_v31.then_text_and_call.streamed.text_lost, received: text from the script}

- reason: text beside a call is lost
  releases: [0.32.0, 0.36.0]
  failures:
  - {code: reasoning_split.chat.minicpm5.then_text_and_call.unary.text_lost, received: text from the script}
  - {code: reasoning_split.messages.minicpm5.then_text_and_call.unary.text_lost, received: text from the script}
  - {code: text_beside_calls.chat.minicpm5.text_first.unary.text_lost, received: text from the script}
  - {code: text_beside_calls.chat.minicpm5.false_start_then_call.unary.text_lost, received: text from the script}
  - {code: text_beside_calls.messages.minicpm5.text_first.unary.text_lost, received: text from the script}

- reason: 'arguments are changed: a string is trimmed or dropped, or a value gets another type'
  releases: [0.32.0, 0.36.0]
  failures:
  - {code: call_parsing.chat.dots.spaced.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.dots.spaced.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.dots.like_json.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.dots.like_json.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.functiongemma.like_json.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.gemma4.nested.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.gemma4.nested.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.gemma4.object_last.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.gemma4.object_last.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.muse_glimmer.typed.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.muse_glimmer.typed.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.muse_glimmer.like_json.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.muse_glimmer.like_json.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.step3.spaced.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.step3.spaced.streamed.arguments, received: a call from the script}

- reason: 'arguments are changed: a string is trimmed or dropped, or a value gets another type'
  releases: [0.32.0]
  until: 0.36.0
  failures:
  - {code: call_parsing.chat.functiongemma.nested.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.functiongemma.nested.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.functiongemma.object_last.unary.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.functiongemma.any_order.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.functiongemma.any_order.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.step3.typed.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.step3.typed.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.step3.nested.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.step3.nested.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.step3.object_last.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.step3.object_last.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.step3.escaped.unary.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.step3.any_order.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.step3.any_order.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.step3.described.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.step3.described.streamed.arguments, received: a call from the script}

- reason: 'arguments are changed: a string is trimmed or dropped, or a value gets another type'
  releases: [0.32.0]
  failures:
  - {code: call_parsing.chat.functiongemma.described.unary.arguments, received: a call with a part missing}

- reason: on the Responses API, the parser cannot read a tool's schema, so the request fails or loses its calls
  releases: [0.32.0, 0.36.0]
  failures:
  - {code: call_parsing.responses.dots.no_arguments.unary.http_500, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: call_parsing.responses.dots.no_arguments.streamed.truncated, received: 'error: truncated'}
  - {code: call_parsing.responses.dots.several.unary.http_500, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: call_parsing.responses.dots.several.streamed.truncated, received: 'error: truncated'}
  - {code: text_beside_calls.responses.dots.text_first.unary.http_500, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: text_beside_calls.responses.dots.text_first.streamed.truncated, received: 'error: truncated'}
  - {code: tool_choice.responses.named.unary.http_500.dots, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: tool_choice.responses.named.streamed.truncated.dots, received: 'error: truncated'}
  - {code: tool_choice.responses.dots.required_padded.unary.http_500, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: tool_choice.responses.dots.required_padded.streamed.truncated, received: 'error: truncated'}
  - {code: call_parsing.responses.hy_v3.several.streamed.truncated, received: 'error: truncated'}
  - {code: cut_calls.responses.hy_v3.in_value.streamed.truncated, received: 'error: truncated'}
  - {code: malformed_calls.responses.hy_v3.unfinished.streamed.truncated, received: 'error: truncated'}
  - {code: reasoning_split.responses.hy_v3.then_text_and_call.streamed.truncated, received: 'error: truncated'}
  - {code: text_beside_calls.responses.hy_v3.text_first.streamed.truncated, received: 'error: truncated'}
  - {code: call_parsing.responses.hy_v4.no_arguments.unary.http_500, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: call_parsing.responses.hy_v4.no_arguments.streamed.http_500, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: call_parsing.responses.hy_v4.several.unary.http_500, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: call_parsing.responses.hy_v4.several.streamed.http_500, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: cut_calls.responses.hy_v4.in_value.unary.http_500, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: cut_calls.responses.hy_v4.in_value.streamed.http_500, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: malformed_calls.responses.hy_v4.unfinished.unary.http_500, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: malformed_calls.responses.hy_v4.unfinished.streamed.http_500, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: reasoning_split.responses.hy_v4.then_text_and_call.unary.http_500, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: reasoning_split.responses.hy_v4.then_text_and_call.streamed.http_500, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: text_beside_calls.responses.hy_v4.text_first.unary.http_500, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: text_beside_calls.responses.hy_v4.text_first.streamed.http_500, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: tool_choice.responses.hy_v4.required.unary.http_500, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: tool_choice.responses.hy_v4.required.streamed.http_500, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: tool_choice.responses.named.unary.http_500.hy_v4, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: tool_choice.responses.named.streamed.http_500.hy_v4, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: tool_choice.responses.hy_v4.required_padded.unary.http_500, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: tool_choice.responses.hy_v4.required_padded.streamed.http_500, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: tool_choice.responses.none.unary.http_500.hy_v4, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: tool_choice.responses.none.streamed.http_500.hy_v4, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: call_parsing.responses.internlm.no_arguments.unary.http_500, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: text_beside_calls.responses.internlm.text_first.unary.http_500, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: call_parsing.responses.step3.no_arguments.unary.http_500, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: call_parsing.responses.step3.no_arguments.streamed.truncated, received: 'error: truncated'}
  - {code: call_parsing.responses.step3.several.unary.http_500, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: call_parsing.responses.step3.several.streamed.truncated, received: 'error: truncated'}
  - {code: reasoning_split.responses.step3.then_text_and_call.unary.http_500, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: reasoning_split.responses.step3.then_text_and_call.streamed.truncated, received: 'error: truncated'}
  - {code: text_beside_calls.responses.step3.text_first.unary.http_500, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: text_beside_calls.responses.step3.text_first.streamed.truncated, received: 'error: truncated'}

- reason: on the Responses API, the parser cannot read a tool's schema, so the request fails or loses its calls
  releases: [0.32.0]
  until: 0.36.0
  failures:
  - {code: call_parsing.responses.minicpm5.no_arguments.unary.http_500, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: call_parsing.responses.minicpm5.several.unary.http_500, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: cut_calls.responses.minicpm5.in_value.unary.http_500, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: malformed_calls.responses.minicpm5.unfinished.unary.http_500, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: reasoning_split.responses.minicpm5.then_text_and_call.unary.http_500, received: 'error: ''FunctionTool'' object has no attribute ''function'''}
  - {code: text_beside_calls.responses.minicpm5.text_first.unary.http_500, received: 'error: ''FunctionTool'' object has no attribute ''function'''}

- reason: a named or required tool choice is not enforced, or the call that it forces is not read
  releases: [0.32.0, 0.36.0]
  failures:
  - {code: tool_choice.chat.named.unary.no_call.dots, received: text from the script}
  - {code: tool_choice.chat.named.streamed.no_call.dots, received: text from the script}
  - {code: tool_choice.chat.dots.required.unary.no_call, received: text from the script}
  - {code: tool_choice.chat.dots.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.chat.named.unary.other_tool.dots, received: a call from the script}
  - {code: tool_choice.chat.named.streamed.other_tool.dots, received: a call from the script}
  - {code: tool_choice.responses.dots.required.unary.no_call, received: text from the script}
  - {code: tool_choice.responses.dots.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.messages.dots.required.unary.no_call, received: text from the script}
  - {code: tool_choice.messages.dots.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.messages.named.unary.other_tool.dots, received: a call from the script}
  - {code: tool_choice.messages.named.streamed.other_tool.dots, received: a call from the script}
  - {code: tool_choice.chat.named.unary.no_call.gemma4, received: text from the script}
  - {code: tool_choice.chat.named.streamed.no_call.gemma4, received: text from the script}
  - {code: tool_choice.chat.gemma4.required.unary.no_call, received: text from the script}
  - {code: tool_choice.chat.gemma4.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.chat.named.unary.other_tool.gemma4, received: a call from the script}
  - {code: tool_choice.chat.named.streamed.other_tool.gemma4, received: a call from the script}
  - {code: tool_choice.responses.gemma4.required.unary.no_call, received: text from the script}
  - {code: tool_choice.responses.gemma4.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.responses.named.unary.other_tool.gemma4, received: a call from the script}
  - {code: tool_choice.responses.named.streamed.other_tool.gemma4, received: a call from the script}
  - {code: tool_choice.messages.gemma4.required.unary.no_call, received: text from the script}
  - {code: tool_choice.messages.gemma4.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.messages.named.unary.other_tool.gemma4, received: a call from the script}
  - {code: tool_choice.messages.named.streamed.other_tool.gemma4, received: a call from the script}
  - {code: tool_choice.chat.named.unary.not_json.granite, received: a call from the script}
  - {code: tool_choice.chat.named.streamed.no_call.granite, received: text from the script}
  - {code: tool_choice.chat.granite.required.unary.no_call, received: text that is empty}
  - {code: tool_choice.chat.granite.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.chat.granite.required_misfit.unary.no_call, received: text that is empty}
  - {code: tool_choice.chat.granite.required_misfit.streamed.no_call, received: text from the script}
  - {code: tool_choice.chat.granite.single.unary.no_call, received: text that is empty}
  - {code: tool_choice.chat.granite.single.streamed.no_call, received: text from the script}
  - {code: tool_choice.responses.granite.required.unary.no_call, received: text that is empty}
  - {code: tool_choice.responses.granite.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.responses.named.unary.not_json.granite, received: a call from the script}
  - {code: tool_choice.responses.named.streamed.no_call.granite, received: text from the script}
  - {code: tool_choice.messages.granite.required.unary.no_call, received: text that is empty}
  - {code: tool_choice.messages.granite.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.messages.named.streamed.no_call.granite, received: text from the script}
  - {code: tool_choice.chat.named.unary.no_call.inkling, received: text from the script}
  - {code: tool_choice.chat.named.streamed.no_call.inkling, received: text from the script}
  - {code: tool_choice.chat.inkling.required.unary.no_call, received: text from the script}
  - {code: tool_choice.chat.inkling.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.chat.named.unary.other_tool.inkling, received: a call from the script}
  - {code: tool_choice.chat.named.streamed.other_tool.inkling, received: a call from the script}
  - {code: tool_choice.responses.inkling.required.unary.no_call, received: text from the script}
  - {code: tool_choice.responses.inkling.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.responses.named.unary.other_tool.inkling, received: a call from the script}
  - {code: tool_choice.responses.named.streamed.other_tool.inkling, received: a call from the script}
  - {code: tool_choice.messages.inkling.required.unary.no_call, received: text from the script}
  - {code: tool_choice.messages.inkling.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.messages.named.unary.other_tool.inkling, received: a call from the script}
  - {code: tool_choice.messages.named.streamed.other_tool.inkling, received: a call from the script}
  - {code: tool_choice.chat.named.unary.no_call.k2_horizon, received: text from the script}
  - {code: tool_choice.chat.named.streamed.no_call.k2_horizon, received: text from the script}
  - {code: tool_choice.chat.k2_horizon.required.unary.no_call, received: text from the script}
  - {code: tool_choice.chat.k2_horizon.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.responses.k2_horizon.required.unary.no_call, received: text from the script}
  - {code: tool_choice.responses.k2_horizon.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.responses.named.unary.no_call.k2_horizon, received: text from the script}
  - {code: tool_choice.responses.named.streamed.no_call.k2_horizon, received: text from the script}
  - {code: tool_choice.messages.k2_horizon.required.unary.no_call, received: text from the script}
  - {code: tool_choice.messages.k2_horizon.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.messages.named.unary.no_call.k2_horizon, received: text from the script}
  - {code: tool_choice.messages.named.streamed.no_call.k2_horizon, received: text from the script}
  - {code: tool_choice.responses.mistral_nemo.required.unary.no_call, received: text from the script}
  - {code: tool_choice.responses.mistral_nemo.required.streamed.no_call, received: text that is empty}
  - {code: tool_choice.responses.named.unary.other_tool.mistral_nemo, received: a call from the script}
  - {code: tool_choice.responses.named.streamed.other_tool.mistral_nemo, received: a call from the script}
  - {code: tool_choice.chat.named.unary.no_call.muse_glimmer, received: text from the script}
  - {code: tool_choice.chat.named.streamed.no_call.muse_glimmer, received: text from the script}
  - {code: tool_choice.chat.muse_glimmer.required.unary.no_call, received: text from the script}
  - {code: tool_choice.chat.muse_glimmer.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.responses.muse_glimmer.required.unary.no_call, received: text from the script}
  - {code: tool_choice.responses.muse_glimmer.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.messages.muse_glimmer.required.unary.no_call, received: text from the script}
  - {code: tool_choice.messages.muse_glimmer.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.chat.named.unary.no_call.poolside_v1, received: text from the script}
  - {code: tool_choice.chat.named.streamed.no_call.poolside_v1, received: text from the script}
  - {code: tool_choice.chat.poolside_v1.required.unary.no_call, received: text from the script}
  - {code: tool_choice.chat.poolside_v1.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.chat.named.unary.other_tool.poolside_v1, received: a call from the script}
  - {code: tool_choice.chat.named.streamed.other_tool.poolside_v1, received: a call from the script}
  - {code: tool_choice.responses.poolside_v1.required.unary.no_call, received: text from the script}
  - {code: tool_choice.responses.poolside_v1.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.responses.named.unary.other_tool.poolside_v1, received: a call from the script}
  - {code: tool_choice.responses.named.streamed.other_tool.poolside_v1, received: a call from the script}
  - {code: tool_choice.messages.poolside_v1.required.unary.no_call, received: text from the script}
  - {code: tool_choice.messages.poolside_v1.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.messages.named.unary.other_tool.poolside_v1, received: a call from the script}
  - {code: tool_choice.messages.named.streamed.other_tool.poolside_v1, received: a call from the script}
  - {code: tool_choice.responses.mistral_v3.required.unary.no_call, received: text from the script}
  - {code: tool_choice.responses.mistral_v3.required.streamed.no_call, received: text that is empty}
  - {code: tool_choice.responses.named.unary.other_tool.mistral_v3, received: a call from the script}
  - {code: tool_choice.responses.named.streamed.other_tool.mistral_v3, received: a call from the script}
  - {code: tool_choice.chat.named.unary.no_call.minimax_m3, received: text from the script}
  - {code: tool_choice.chat.named.streamed.no_call.minimax_m3, received: text from the script}
  - {code: tool_choice.chat.minimax_m3.required.unary.no_call, received: text from the script}
  - {code: tool_choice.chat.minimax_m3.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.chat.named.unary.other_tool.minimax_m3, received: a call from the script}
  - {code: tool_choice.chat.named.streamed.other_tool.minimax_m3, received: a call from the script}
  - {code: tool_choice.responses.minimax_m3.required.unary.no_call, received: text from the script}
  - {code: tool_choice.responses.minimax_m3.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.responses.named.unary.other_tool.minimax_m3, received: a call from the script}
  - {code: tool_choice.responses.named.streamed.other_tool.minimax_m3, received: a call from the script}
  - {code: tool_choice.messages.minimax_m3.required.unary.no_call, received: text from the script}
  - {code: tool_choice.messages.minimax_m3.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.messages.named.unary.other_tool.minimax_m3, received: a call from the script}
  - {code: tool_choice.messages.named.streamed.other_tool.minimax_m3, received: a call from the script}
  - {code: tool_choice.chat.named.streamed.other_tool.mistral, received: text from the script}
  - {code: tool_choice.responses.mistral.required.unary.no_call, received: text from the script}
  - {code: tool_choice.responses.mistral.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.responses.named.unary.other_tool.mistral, received: a call from the script}
  - {code: tool_choice.responses.named.streamed.other_tool.mistral, received: a call from the script}
  - {code: tool_choice.messages.named.streamed.other_tool.mistral, received: text from the script}

- reason: a strict tool's schema is not enforced
  releases: [0.32.0, 0.36.0]
  failures:
  - {code: tool_choice.chat.dots.required_misfit.unary.schema, received: a call from the script}
  - {code: tool_choice.chat.dots.required_misfit.streamed.schema, received: a call from the script}
  - {code: tool_choice.chat.gemma4.required_misfit.unary.schema, received: a call from the script}
  - {code: tool_choice.chat.gemma4.required_misfit.streamed.schema, received: a call from the script}
  - {code: tool_choice.chat.hy_v4.required_misfit.unary.schema, received: a call from the script}
  - {code: tool_choice.chat.hy_v4.required_misfit.streamed.schema, received: a call from the script}
  - {code: tool_choice.chat.inkling.required_misfit.unary.schema, received: a call from the script}
  - {code: tool_choice.chat.inkling.required_misfit.streamed.schema, received: a call from the script}
  - {code: tool_choice.chat.k2_horizon.required_misfit.unary.schema, received: a call from the script}
  - {code: tool_choice.chat.k2_horizon.required_misfit.streamed.schema, received: a call from the script}
  - {code: tool_choice.chat.muse_glimmer.required_misfit.unary.schema, received: a call from the script}
  - {code: tool_choice.chat.muse_glimmer.required_misfit.streamed.schema, received: a call from the script}
  - {code: tool_choice.chat.poolside_v1.required_misfit.unary.schema, received: a call from the script}
  - {code: tool_choice.chat.poolside_v1.required_misfit.streamed.schema, received: a call from the script}
  - {code: tool_choice.chat.minimax_m3.required_misfit.unary.schema, received: a call from the script}
  - {code: tool_choice.chat.minimax_m3.required_misfit.streamed.schema, received: a call from the script}

- reason: reasoning that is empty, never ends, ends twice or holds a call is read differently streamed and unary
  releases: [0.32.0, 0.36.0]
  failures:
  - {code: odd_turns.ernie45.reasoning_closed_twice.text, received: text that goes on too long}
  - {code: odd_turns.gemma4.call_in_reasoning.text, received: text from the script}
  - {code: odd_turns.glm47.call_in_reasoning.text, received: text from the script}
  - {code: odd_turns.granite.endless_reasoning.reasoning, received: text from the script}
  - {code: odd_turns.granite.reasoning_ends_in_call.calls, received: text with a part missing}
  - {code: odd_turns.granite.empty_reasoning.reasoning, received: text from the script}
  - {code: odd_turns.k2_horizon.call_in_reasoning.calls, received: text from the script}
  - {code: odd_turns.ling3.call_in_reasoning.text, received: text from the script}
  - {code: odd_turns.mimo.call_in_reasoning.text, received: text from the script}
  - {code: odd_turns.minicpm5.reasoning_closed_twice.text, received: text from the script}
  - {code: odd_turns.minicpmv.call_in_reasoning.text, received: text from the script}
  - {code: odd_turns.minimax_m2.call_in_reasoning.text, received: text from the script}
  - {code: odd_turns.muse_glimmer.call_in_reasoning.calls, received: text from the script}
  - {code: odd_turns.nemotron_v3.call_in_reasoning.text, received: text from the script}
  - {code: odd_turns.olmo3.endless_reasoning.reasoning, received: text from the script}
  - {code: odd_turns.olmo3.reasoning_ends_in_call.calls, received: text with a part missing}
  - {code: odd_turns.openai.reasoning_closed_twice.text, received: text from the script}
  - {code: odd_turns.plamo3.call_in_reasoning.text, received: text from the script}
  - {code: odd_turns.qwen3_coder.call_in_reasoning.text, received: text from the script}
  - {code: odd_turns.qwen_xml.call_in_reasoning.text, received: text from the script}
  - {code: odd_turns.seed_oss.call_in_reasoning.text, received: text from the script}
  - {code: odd_turns.step3p5.call_in_reasoning.text, received: text from the script}
  - {code: odd_turns.minimax_m3.endless_reasoning.reasoning, received: text from the script}
  - {code: odd_turns.minimax_m3.reasoning_ends_in_call.calls, received: text from the script}
  - {code: odd_turns.minimax_m3.call_in_reasoning.calls, received: text from the script}
  - {code: odd_turns.minimax_m3.empty_reasoning.text, received: text from the script}
  - {code: odd_turns.minimax_m3.reasoning_closed_twice.reasoning, received: text from the script}
  - {code: odd_turns.hermes.reasoning_closed_twice.text, received: text from the script}

- reason: reasoning that is empty, never ends, ends twice or holds a call is read differently streamed and unary
  releases: [0.32.0]
  until: 0.36.0
  failures:
  - {code: odd_turns.glm45.reasoning_ends_in_call.finish, received: text from the script}
  - {code: odd_turns.glm45.call_in_reasoning.finish, received: text from the script}
  - {code: odd_turns.k2_horizon.endless_reasoning.reasoning, received: text from the script}

- reason: reasoning that is empty, never ends, ends twice or holds a call is read differently streamed and unary
  releases: [0.32.0]
  failures:
  - {code: odd_turns.granite.call_in_reasoning.reasoning, received: text from the script}
  - {code: odd_turns.granite.reasoning_closed_twice.reasoning, received: text from the script}
  - {code: odd_turns.glm.call_in_reasoning.text, received: text from the script}

- reason: markers leak into the text, or the text is changed
  releases: [0.32.0, 0.36.0]
  failures:
  - {code: reasoning_split.chat.ernie45.then_text.streamed.text_has_marker, received: text from the script}
  - {code: reasoning_split.chat.ernie45.false_end.streamed.text_has_marker, received: text from the script}
  - {code: reasoning_split.chat.ernie45.no_answer.streamed.text_has_marker, received: text from the script}
  - {code: reasoning_split.responses.ernie45.then_text.streamed.text_has_marker, received: text from the script}
  - {code: call_parsing.chat.hunyuan_a13b.no_arguments.streamed.text_has_marker, received: text from the script}
  - {code: call_parsing.chat.hunyuan_a13b.typed.streamed.text_has_marker, received: text from the script}
  - {code: call_parsing.chat.hunyuan_a13b.spaced.streamed.text_has_marker, received: text from the script}
  - {code: call_parsing.chat.hunyuan_a13b.non_ascii.streamed.text_has_marker, received: text from the script}
  - {code: call_parsing.chat.hunyuan_a13b.after_result.streamed.text_has_marker, received: text from the script}
  - {code: call_parsing.chat.hunyuan_a13b.two_choices.streamed.text_has_marker, received: text from the script}
  - {code: call_parsing.chat.hunyuan_a13b.any_order.streamed.text_has_marker, received: text from the script}
  - {code: call_parsing.chat.hunyuan_a13b.like_json.streamed.text_has_marker, received: text from the script}
  - {code: call_parsing.chat.hunyuan_a13b.described.streamed.text_has_marker, received: text from the script}
  - {code: call_parsing.chat.hunyuan_a13b.numbered_characters.streamed.text_has_marker, received: text from the script}
  - {code: call_parsing.responses.hunyuan_a13b.no_arguments.streamed.text_has_marker, received: text from the script}
  - {code: call_parsing.messages.hunyuan_a13b.no_arguments.streamed.text_has_marker, received: text from the script}
  - {code: text_beside_calls.chat.hunyuan_a13b.text_last.streamed.text_has_marker, received: text from the script}

- reason: markers leak into the text, or the text is changed
  releases: [0.32.0]
  until: 0.36.0
  failures:
  - {code: reasoning_split.responses.ernie45.then_text_and_call.streamed.text_has_marker, received: text that goes on too long}
  - {code: reasoning_split.chat.olmo3.false_end.streamed.text_changed, received: text with a part missing}

- reason: a call that follows text is not read
  releases: [0.32.0, 0.36.0]
  failures:
  - {code: reasoning_split.chat.ernie45.then_text_and_call.unary.no_call, received: text from the script}
  - {code: reasoning_split.responses.ernie45.then_text_and_call.unary.no_call, received: text from the script}
  - {code: reasoning_split.messages.ernie45.then_text_and_call.unary.no_call, received: text from the script}
  - {code: text_beside_calls.chat.ernie45.text_first.unary.no_call, received: text from the script}
  - {code: text_beside_calls.chat.ernie45.false_start_then_call.unary.no_call, received: text from the script}
  - {code: text_beside_calls.responses.ernie45.text_first.unary.no_call, received: text from the script}
  - {code: text_beside_calls.messages.ernie45.text_first.unary.no_call, received: text from the script}
  - {code: text_beside_calls.chat.hunyuan_a13b.text_first.streamed.no_call, received: text from the script}
  - {code: text_beside_calls.chat.hunyuan_a13b.false_start_then_call.streamed.no_call, received: text from the script}
  - {code: text_beside_calls.responses.hunyuan_a13b.text_first.streamed.no_call, received: text from the script}
  - {code: text_beside_calls.messages.hunyuan_a13b.text_first.streamed.no_call, received: text from the script}
  - {code: reasoning_split.responses.hy_v3.then_text_and_call.unary.no_call, received: text from the script}
  - {code: text_beside_calls.responses.hy_v3.text_first.unary.no_call, received: text from the script}

- reason: a call that follows text is not read
  releases: [0.32.0]
  until: 0.36.0
  failures:
  - {code: reasoning_split.responses.minicpm5.then_text_and_call.streamed.no_call, received: text from the script}
  - {code: text_beside_calls.responses.minicpm5.text_first.streamed.no_call, received: text from the script}

- reason: a call with no arguments streams none, and not `{}`
  releases: [0.32.0]
  until: 0.36.0
  failures:
  - {code: call_parsing.chat.functiongemma.no_arguments.streamed.not_json, received: a call with a part missing}
  - {code: call_parsing.responses.functiongemma.no_arguments.streamed.not_json, received: a call with a part missing}
  - {code: call_parsing.chat.llama3_json.no_arguments.streamed.not_json, received: a call with a part missing}
  - {code: call_parsing.responses.llama3_json.no_arguments.streamed.not_json, received: a call with a part missing}
  - {code: call_parsing.chat.llama4_json.no_arguments.streamed.not_json, received: a call with a part missing}
  - {code: call_parsing.responses.llama4_json.no_arguments.streamed.not_json, received: a call with a part missing}

- reason: a call with no arguments streams none, and not `{}`
  releases: [0.32.0]
  failures:
  - {code: call_parsing.chat.jamba.no_arguments.streamed.not_json, received: a call with a part missing}
  - {code: call_parsing.responses.jamba.no_arguments.streamed.not_json, received: a call with a part missing}

- reason: a call with no arguments streams none, and not `{}`
  releases: [0.32.0, 0.36.0]
  failures:
  - {code: call_parsing.chat.granite-20b-fc.no_arguments.streamed.not_json, received: a call with a part missing}
  - {code: call_parsing.responses.granite-20b-fc.no_arguments.streamed.not_json, received: a call with a part missing}
  - {code: call_parsing.chat.internlm.no_arguments.streamed.not_json, received: a call with a part missing}
  - {code: call_parsing.responses.internlm.no_arguments.streamed.not_json, received: a call with a part missing}
  - {code: call_parsing.chat.step3.no_arguments.streamed.not_json, received: a call with a part missing}

- reason: the streamed arguments of a well-written call are broken, or go to the wrong call
  releases: [0.32.0]
  until: 0.36.0
  failures:
  - {code: call_parsing.chat.functiongemma.several.streamed.not_json, received: a call with a part missing}
  - {code: call_parsing.chat.functiongemma.object_last.streamed.not_json, received: a call with a part missing}
  - {code: call_parsing.chat.functiongemma.spaced.streamed.not_json, received: a call from the script}
  - {code: call_parsing.chat.functiongemma.like_json.streamed.not_json, received: a call from the script}
  - {code: call_parsing.chat.functiongemma.described.streamed.not_json, received: a call with a part missing}
  - {code: call_parsing.responses.functiongemma.several.streamed.not_json, received: a call with a part missing}
  - {code: call_parsing.chat.minicpm5.spaced.streamed.not_json, received: a call with a part missing}
  - {code: call_parsing.chat.step3.escaped.streamed.not_json, received: a call with a part missing}

- reason: the streamed arguments of a well-written call are broken, or go to the wrong call
  releases: [0.32.0]
  failures:
  - {code: call_parsing.chat.functiongemma.typed.streamed.not_json, received: a call from the script}
  - {code: call_parsing.chat.jamba.several.streamed.not_json, received: a call with a part missing}
  - {code: call_parsing.chat.jamba.typed.streamed.not_json, received: a call with a part missing}
  - {code: call_parsing.chat.jamba.nested.streamed.not_json, received: a call from the script}
  - {code: call_parsing.chat.jamba.object_last.streamed.not_json, received: a call from the script}
  - {code: call_parsing.chat.jamba.any_order.streamed.not_json, received: a call with a part missing}
  - {code: call_parsing.chat.jamba.described.streamed.not_json, received: a call from the script}
  - {code: call_parsing.responses.jamba.several.streamed.not_json, received: a call with a part missing}

- reason: the streamed arguments of a well-written call are broken, or go to the wrong call
  releases: [0.32.0, 0.36.0]
  failures:
  - {code: call_parsing.chat.granite-20b-fc.several.streamed.not_json, received: a call with a part missing}
  - {code: call_parsing.responses.granite-20b-fc.several.streamed.not_json, received: a call with a part missing}
  - {code: call_parsing.chat.hunyuan_a13b.several.streamed.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.hunyuan_a13b.nested.streamed.extra_call, received: a call from the script}
  - {code: call_parsing.chat.hunyuan_a13b.object_last.streamed.not_json, received: a call with a part missing}
  - {code: call_parsing.chat.hunyuan_a13b.escaped.streamed.not_json, received: a call with a part missing}
  - {code: call_parsing.responses.hunyuan_a13b.several.streamed.arguments, received: a call with a part missing}
  - {code: call_parsing.messages.hunyuan_a13b.several.streamed.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.step3.several.streamed.not_json, received: a call with a part missing}
  - {code: call_parsing.chat.xlam.several.streamed.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.xlam.nested.streamed.extra_call, received: a call from the script}
  - {code: call_parsing.chat.xlam.object_last.streamed.not_json, received: a call with a part missing}
  - {code: call_parsing.chat.xlam.escaped.streamed.not_json, received: a call with a part missing}
  - {code: call_parsing.responses.xlam.several.streamed.arguments, received: a call with a part missing}
  - {code: call_parsing.messages.xlam.several.streamed.arguments, received: a call with a part missing}

- reason: a well-written call is not read
  releases: [0.32.0, 0.36.0]
  failures:
  - {code: call_parsing.chat.functiongemma.typed.unary.no_call, received: text from the script}
  - {code: call_parsing.responses.hy_v3.several.unary.no_call, received: text that is empty}
  - {code: call_parsing.chat.phi4_mini_json.nested.unary.no_call, received: text that is empty}
  - {code: call_parsing.chat.phi4_mini_json.escaped.unary.no_call, received: text that is empty}
  - {code: call_parsing.chat.phi4_mini_json.like_json.unary.no_call, received: text that is empty}
  - {code: call_parsing.chat.phi4_mini_json.described.unary.no_call, received: text that is empty}

- reason: arguments of the wrong type are converted differently streamed and unary
  releases: [0.32.0]
  until: 0.36.0
  failures:
  - {code: odd_turns.functiongemma.wrong_types.calls, received: text from the script}

- reason: arguments of the wrong type are converted differently streamed and unary
  releases: [0.32.0]
  failures:
  - {code: odd_turns.jamba.wrong_types.calls, received: text from the script}

- reason: arguments of the wrong type are converted differently streamed and unary
  releases: [0.32.0, 0.36.0]
  failures:
  - {code: odd_turns.glm45.wrong_types.calls, received: text from the script}
  - {code: odd_turns.glm47.wrong_types.calls, received: text from the script}
  - {code: odd_turns.granite.wrong_types.calls, received: text with a part missing}
  - {code: odd_turns.hunyuan_a13b.wrong_types.text, received: text from the script}
  - {code: odd_turns.inkling.wrong_types.calls, received: text from the script}
  - {code: odd_turns.kimi_k2.wrong_types.calls, received: text from the script}
  - {code: odd_turns.olmo3.wrong_types.calls, received: text with a part missing}
  - {code: odd_turns.phi4_mini_json.wrong_types.calls, received: text that is empty}
  - {code: odd_turns.plamo3.wrong_types.calls, received: text from the script}
  - {code: odd_turns.mistral.wrong_types.calls, received: text from the script}

- reason: its grammar forbids a turn that the model's format allows
  releases: [0.32.0, 0.36.0]
  failures:
  - {code: call_parsing.chat.glm45.several.unary.forbidden, received: another turn}
  - {code: call_parsing.chat.glm45.several.streamed.forbidden, received: another turn}
  - {code: call_parsing.chat.glm45.typed.unary.forbidden, received: another turn}
  - {code: call_parsing.chat.glm45.typed.streamed.forbidden, received: another turn}
  - {code: call_parsing.chat.glm45.nested.unary.forbidden, received: another turn}
  - {code: call_parsing.chat.glm45.nested.streamed.forbidden, received: another turn}
  - {code: call_parsing.chat.glm45.object_last.unary.forbidden, received: another turn}
  - {code: call_parsing.chat.glm45.object_last.streamed.forbidden, received: another turn}
  - {code: call_parsing.chat.glm45.escaped.streamed.forbidden, received: another turn}
  - {code: call_parsing.chat.glm45.spaced.unary.forbidden, received: another turn}
  - {code: call_parsing.chat.glm45.spaced.streamed.forbidden, received: another turn}
  - {code: call_parsing.chat.glm45.non_ascii.streamed.forbidden, received: another turn}
  - {code: call_parsing.chat.glm45.after_result.streamed.forbidden, received: another turn}
  - {code: call_parsing.chat.glm45.two_choices.streamed.forbidden, received: another turn}
  - {code: call_parsing.chat.glm45.like_json.unary.forbidden, received: another turn}
  - {code: call_parsing.chat.glm45.like_json.streamed.forbidden, received: another turn}
  - {code: call_parsing.chat.glm45.described.streamed.forbidden, received: another turn}
  - {code: call_parsing.responses.glm45.several.unary.forbidden, received: another turn}
  - {code: call_parsing.responses.glm45.several.streamed.forbidden, received: another turn}
  - {code: call_parsing.messages.glm45.several.unary.forbidden, received: another turn}
  - {code: call_parsing.messages.glm45.several.streamed.forbidden, received: another turn}
  - {code: reasoning_split.chat.glm45.then_call.streamed.forbidden, received: another turn}
  - {code: reasoning_split.chat.glm45.then_text_and_call.streamed.forbidden, received: another turn}
  - {code: reasoning_split.responses.glm45.then_text_and_call.unary.forbidden, received: another turn}
  - {code: reasoning_split.responses.glm45.then_text_and_call.streamed.forbidden, received: another turn}
  - {code: reasoning_split.messages.glm45.then_text_and_call.streamed.forbidden, received: another turn}
  - {code: text_beside_calls.chat.glm45.text_first.streamed.forbidden, received: another turn}
  - {code: text_beside_calls.chat.glm45.false_start_then_call.streamed.forbidden, received: another turn}
  - {code: text_beside_calls.responses.glm45.text_first.unary.forbidden, received: another turn}
  - {code: text_beside_calls.responses.glm45.text_first.streamed.forbidden, received: another turn}
  - {code: text_beside_calls.messages.glm45.text_first.streamed.forbidden, received: another turn}

- reason: its grammar lets white space into a strict tool's enum value, and the parser keeps it
  releases: [0.32.0, 0.36.0]
  failures:
  - {code: tool_choice.chat.glm45.unary.padded, received: a call from the script}
  - {code: tool_choice.chat.glm45.streamed.padded, received: a call from the script}
  - {code: tool_choice.responses.glm45.unary.padded, received: a call from the script}
  - {code: tool_choice.responses.glm45.streamed.padded, received: a call from the script}
  - {code: tool_choice.messages.glm45.unary.padded, received: a call from the script}
  - {code: tool_choice.messages.glm45.streamed.padded, received: a call from the script}
  - {code: tool_choice.chat.glm47.unary.padded, received: a call from the script}
  - {code: tool_choice.chat.glm47.streamed.padded, received: a call from the script}
  - {code: tool_choice.responses.glm47.unary.padded, received: a call from the script}
  - {code: tool_choice.responses.glm47.streamed.padded, received: a call from the script}
  - {code: tool_choice.messages.glm47.unary.padded, received: a call from the script}
  - {code: tool_choice.messages.glm47.streamed.padded, received: a call from the script}
  - {code: tool_choice.chat.hy_v4.unary.padded, received: a call from the script}
  - {code: tool_choice.chat.hy_v4.streamed.padded, received: a call from the script}
  - {code: tool_choice.messages.hy_v4.unary.padded, received: a call from the script}
  - {code: tool_choice.messages.hy_v4.streamed.padded, received: a call from the script}
  - {code: tool_choice.chat.k2_horizon.unary.padded, received: a call from the script}
  - {code: tool_choice.chat.k2_horizon.streamed.padded, received: a call from the script}
  - {code: tool_choice.responses.k2_horizon.unary.padded, received: a call from the script}
  - {code: tool_choice.responses.k2_horizon.streamed.padded, received: a call from the script}
  - {code: tool_choice.messages.k2_horizon.unary.padded, received: a call from the script}
  - {code: tool_choice.messages.k2_horizon.streamed.padded, received: a call from the script}
  - {code: tool_choice.chat.ling3.unary.padded, received: a call from the script}
  - {code: tool_choice.chat.ling3.streamed.padded, received: a call from the script}
  - {code: tool_choice.responses.ling3.unary.padded, received: a call from the script}
  - {code: tool_choice.responses.ling3.streamed.padded, received: a call from the script}
  - {code: tool_choice.messages.ling3.unary.padded, received: a call from the script}
  - {code: tool_choice.messages.ling3.streamed.padded, received: a call from the script}
  - {code: tool_choice.chat.mimo.unary.padded, received: a call from the script}
  - {code: tool_choice.chat.mimo.streamed.padded, received: a call from the script}
  - {code: tool_choice.chat.minicpmv.unary.padded, received: a call from the script}
  - {code: tool_choice.chat.minicpmv.streamed.padded, received: a call from the script}
  - {code: tool_choice.responses.minicpmv.unary.padded, received: a call from the script}
  - {code: tool_choice.responses.minicpmv.streamed.padded, received: a call from the script}
  - {code: tool_choice.messages.minicpmv.unary.padded, received: a call from the script}
  - {code: tool_choice.messages.minicpmv.streamed.padded, received: a call from the script}
  - {code: tool_choice.chat.minimax_m2.unary.padded, received: a call from the script}
  - {code: tool_choice.chat.minimax_m2.streamed.padded, received: a call from the script}
  - {code: tool_choice.responses.minimax_m2.unary.padded, received: a call from the script}
  - {code: tool_choice.responses.minimax_m2.streamed.padded, received: a call from the script}
  - {code: tool_choice.messages.minimax_m2.unary.padded, received: a call from the script}
  - {code: tool_choice.messages.minimax_m2.streamed.padded, received: a call from the script}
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
  - {code: tool_choice.chat.poolside_v1.unary.padded, received: a call from the script}
  - {code: tool_choice.chat.poolside_v1.streamed.padded, received: a call from the script}
  - {code: tool_choice.responses.poolside_v1.unary.padded, received: a call from the script}
  - {code: tool_choice.responses.poolside_v1.streamed.padded, received: a call from the script}
  - {code: tool_choice.messages.poolside_v1.unary.padded, received: a call from the script}
  - {code: tool_choice.messages.poolside_v1.streamed.padded, received: a call from the script}
  - {code: tool_choice.chat.qwen3_coder.unary.padded, received: a call from the script}
  - {code: tool_choice.chat.qwen3_coder.streamed.padded, received: a call from the script}
  - {code: tool_choice.responses.qwen3_coder.unary.padded, received: a call from the script}
  - {code: tool_choice.responses.qwen3_coder.streamed.padded, received: a call from the script}
  - {code: tool_choice.messages.qwen3_coder.unary.padded, received: a call from the script}
  - {code: tool_choice.messages.qwen3_coder.streamed.padded, received: a call from the script}
  - {code: tool_choice.chat.minimax_m3.unary.padded, received: a call from the script}
  - {code: tool_choice.chat.minimax_m3.streamed.padded, received: a call from the script}
  - {code: tool_choice.responses.minimax_m3.unary.padded, received: a call from the script}
  - {code: tool_choice.responses.minimax_m3.streamed.padded, received: a call from the script}
  - {code: tool_choice.messages.minimax_m3.unary.padded, received: a call from the script}
  - {code: tool_choice.messages.minimax_m3.streamed.padded, received: a call from the script}

- reason: a well-written call is not read in a stream
  releases: [0.32.0, 0.36.0]
  failures:
  - {code: call_parsing.chat.granite.no_arguments.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.granite.several.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.granite.typed.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.granite.nested.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.granite.object_last.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.granite.escaped.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.granite.spaced.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.granite.non_ascii.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.granite.after_result.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.granite.two_choices.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.granite.any_order.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.granite.like_json.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.granite.described.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.granite.numbered_characters.streamed.no_call, received: text from the script}
  - {code: call_parsing.responses.granite.no_arguments.streamed.no_call, received: text from the script}
  - {code: call_parsing.responses.granite.several.streamed.no_call, received: text from the script}
  - {code: call_parsing.messages.granite.no_arguments.streamed.no_call, received: text from the script}
  - {code: call_parsing.messages.granite.several.streamed.no_call, received: text from the script}
  - {code: reasoning_split.chat.granite.then_call.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.olmo3.no_arguments.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.olmo3.several.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.olmo3.nested.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.olmo3.object_last.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.olmo3.escaped.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.olmo3.spaced.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.olmo3.non_ascii.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.olmo3.after_result.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.olmo3.two_choices.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.olmo3.any_order.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.olmo3.like_json.streamed.no_call, received: text from the script}
  - {code: call_parsing.chat.olmo3.described.streamed.no_call, received: text from the script}
  - {code: call_parsing.responses.olmo3.no_arguments.streamed.no_call, received: text from the script}
  - {code: call_parsing.responses.olmo3.several.streamed.no_call, received: text from the script}
  - {code: call_parsing.messages.olmo3.no_arguments.streamed.no_call, received: text from the script}
  - {code: call_parsing.messages.olmo3.several.streamed.no_call, received: text from the script}
  - {code: reasoning_split.chat.olmo3.then_call.streamed.no_call, received: text from the script}

- reason: a well-written call is not read in a stream
  releases: [0.32.0]
  until: 0.36.0
  failures:
  - {code: call_parsing.responses.minicpm5.no_arguments.streamed.no_call, received: text that is empty}
  - {code: call_parsing.responses.minicpm5.several.streamed.no_call, received: text that is empty}

- reason: on Messages, a call that is cut off or malformed gets HTTP 400
  releases: [0.32.0, 0.36.0]
  failures:
  - {code: cut_calls.messages.granite.in_value.unary.http_400, received: 'error: Unterminated string starting at'}
  - {code: malformed_calls.messages.granite.unfinished.unary.http_400, received: 'error: Unterminated string starting at'}
  - {code: cut_calls.messages.inkling.in_value.unary.http_400, received: 'error: Unterminated string starting at'}
  - {code: malformed_calls.messages.inkling.unfinished.unary.http_400, received: 'error: Unterminated string starting at'}
  - {code: cut_calls.messages.internlm.in_value.unary.http_400, received: 'error: Unterminated string starting at'}
  - {code: malformed_calls.messages.internlm.unfinished.unary.http_400, received: 'error: Unterminated string starting at'}
  - {code: cut_calls.messages.kimi_k2.in_value.unary.http_400, received: 'error: Unterminated string starting at'}
  - {code: malformed_calls.messages.kimi_k2.unfinished.unary.http_400, received: 'error: Unterminated string starting at'}
  - {code: cut_calls.messages.openai.in_value.unary.http_400, received: 'error: Unterminated string starting at'}
  - {code: malformed_calls.messages.openai.unfinished.unary.http_400, received: 'error: Unterminated string starting at'}
  - {code: cut_calls.messages.plamo3.in_value.unary.http_400, received: 'error: Unterminated string starting at'}
  - {code: malformed_calls.messages.plamo3.unfinished.unary.http_400, received: 'error: Unterminated string starting at'}
  - {code: cut_calls.messages.mistral.in_value.unary.http_400, received: 'error: Unterminated string starting at'}
  - {code: malformed_calls.messages.mistral.unfinished.unary.http_400, received: 'error: Unterminated string starting at'}

- reason: reasoning is lost, or takes in what follows it
  releases: [0.32.0]
  failures:
  - {code: reasoning_split.chat.granite.then_text.streamed.reasoning_changed, received: text from the script}
  - {code: reasoning_split.chat.granite.false_end.streamed.reasoning_changed, received: text from the script}
  - {code: reasoning_split.chat.granite.no_answer.streamed.reasoning_changed, received: text from the script}
  - {code: reasoning_split.chat.granite.with_tools.streamed.reasoning_changed, received: text from the script}
  - {code: reasoning_split.responses.granite.then_text.streamed.reasoning_changed, received: text from the script}
  - {code: reasoning_split.messages.granite.then_text.streamed.reasoning_changed, received: text from the script}

- reason: reasoning that `max_tokens` cuts off is lost, changed or given as text
  releases: [0.32.0, 0.36.0]
  failures:
  - {code: reasoning_split.chat.granite.cut.unary.reasoning_lost, received: text from the script}
  - {code: reasoning_split.chat.olmo3.cut.unary.reasoning_lost, received: text from the script}

- reason: reasoning that `max_tokens` cuts off is lost, changed or given as text
  releases: [0.32.0]
  until: 0.36.0
  failures:
  - {code: reasoning_split.chat.granite.cut.streamed.reasoning_changed, received: text from the script}
  - {code: reasoning_split.chat.k2_horizon.cut.unary.reasoning_lost, received: text from the script}

- reason: an answer that begins with `[` or `{` is lost or changed
  releases: [0.32.0, 0.36.0]
  failures:
  - {code: text_beside_calls.chat.hunyuan_a13b.bracket_first.streamed.text_lost, received: text that is empty}
  - {code: text_beside_calls.chat.llama4_pythonic.bracket_first.streamed.text_lost, received: text that is empty}
  - {code: text_beside_calls.chat.phi4_mini_json.bracket_first.streamed.text_lost, received: text that is empty}
  - {code: text_beside_calls.chat.phi4_mini_json.brace_first.streamed.text_lost, received: text that is empty}
  - {code: text_beside_calls.chat.pythonic.bracket_first.streamed.text_lost, received: text that is empty}
  - {code: text_beside_calls.chat.xlam.bracket_first.streamed.text_lost, received: text that is empty}

- reason: an answer that begins with `[` or `{` is lost or changed
  releases: [0.32.0]
  until: 0.36.0
  failures:
  - {code: text_beside_calls.chat.llama3_json.brace_first.streamed.text_lost, received: text that is empty}
  - {code: text_beside_calls.chat.llama4_json.brace_first.streamed.text_lost, received: text that is empty}

- reason: a call that is cut off or malformed gets an error in place of a reply
  releases: [0.32.0, 0.36.0]
  failures:
  - {code: cut_calls.chat.internlm.in_opening.unary.http_400, received: 'error: Unterminated string starting at'}
  - {code: cut_calls.chat.internlm.in_name.unary.http_400, received: 'error: Unterminated string starting at'}
  - {code: cut_calls.chat.internlm.before_value.unary.http_400, received: 'error: Unterminated string starting at'}
  - {code: cut_calls.chat.internlm.in_value.unary.http_400, received: 'error: Unterminated string starting at'}
  - {code: cut_calls.responses.internlm.in_value.unary.http_400, received: 'error: Unterminated string starting at'}
  - {code: malformed_calls.chat.internlm.unfinished.unary.http_400, received: 'error: Unterminated string starting at'}
  - {code: malformed_calls.chat.internlm.bad_json.unary.http_400, received: 'error: Expecting value: line * column * (char *)'}
  - {code: malformed_calls.responses.internlm.unfinished.unary.http_400, received: 'error: Unterminated string starting at'}

- reason: with the tool choice `none`, a call is still returned
  releases: [0.32.0]
  until: 0.36.0
  failures:
  - {code: tool_choice.chat.none.streamed.called.openai, received: a call from the script}

- reason: with the tool choice `none`, a call is still returned
  releases: [0.32.0, 0.36.0]
  failures:
  - {code: tool_choice.responses.none.unary.called.openai, received: a call from the script}
  - {code: tool_choice.responses.none.streamed.called.openai, received: a call from the script}

- reason: with the tool choice `none`, a call is still returned
  releases: [0.32.0]
  failures:
  - {code: tool_choice.messages.none.streamed.called.openai, received: a call from the script}

- reason: the parser gives nothing in a stream
  releases: [0.32.0, 0.36.0]
  failures:
  - {code: call_parsing.chat.phi4_mini_json.no_arguments.streamed.no_call, received: text that is empty}
  - {code: call_parsing.chat.phi4_mini_json.several.streamed.no_call, received: text that is empty}
  - {code: call_parsing.chat.phi4_mini_json.typed.streamed.no_call, received: text that is empty}
  - {code: call_parsing.chat.phi4_mini_json.nested.streamed.no_call, received: text that is empty}
  - {code: call_parsing.chat.phi4_mini_json.object_last.streamed.no_call, received: text that is empty}
  - {code: call_parsing.chat.phi4_mini_json.escaped.streamed.no_call, received: text that is empty}
  - {code: call_parsing.chat.phi4_mini_json.spaced.streamed.no_call, received: text that is empty}
  - {code: call_parsing.chat.phi4_mini_json.non_ascii.streamed.no_call, received: text that is empty}
  - {code: call_parsing.chat.phi4_mini_json.after_result.streamed.no_call, received: text that is empty}
  - {code: call_parsing.chat.phi4_mini_json.two_choices.streamed.no_call, received: text that is empty}
  - {code: call_parsing.chat.phi4_mini_json.any_order.streamed.no_call, received: text that is empty}
  - {code: call_parsing.chat.phi4_mini_json.like_json.streamed.no_call, received: text that is empty}
  - {code: call_parsing.chat.phi4_mini_json.described.streamed.no_call, received: text that is empty}
  - {code: call_parsing.chat.phi4_mini_json.numbered_characters.streamed.no_call, received: text that is empty}
  - {code: call_parsing.responses.phi4_mini_json.no_arguments.streamed.no_call, received: text that is empty}
  - {code: call_parsing.responses.phi4_mini_json.several.streamed.no_call, received: text that is empty}
  - {code: call_parsing.messages.phi4_mini_json.no_arguments.streamed.no_call, received: text that is empty}
  - {code: call_parsing.messages.phi4_mini_json.several.streamed.no_call, received: text that is empty}
  - {code: text_beside_calls.chat.phi4_mini_json.only_text.streamed.text_lost, received: text that is empty}

- reason: with special tokens kept, Mistral's tokenizer spoils a character that spans tokens
  releases: [0.32.0]
  until: 0.36.0
  failures:
  - {code: call_parsing.chat.mistral_v3.non_ascii.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.mistral_v3.non_ascii.streamed.arguments, received: a call from the script}
  - {code: text_beside_calls.chat.mistral_v3.only_text.unary.text_changed, received: text from the script}
  - {code: text_beside_calls.chat.mistral_v3.only_text.streamed.text_changed, received: text from the script}
  - {code: reasoning_split.responses.mistral.then_text.unary.reasoning_changed, received: text from the script}
  - {code: reasoning_split.responses.mistral.then_text.streamed.reasoning_changed, received: text from the script}

- reason: if the prompt names the tags of reasoning, a stream gives the reasoning as text
  releases: [0.32.0, 0.36.0]
  failures:
  - {code: reasoning_split.chat.minimax_m3.then_text.streamed.reasoning_lost, received: text from the script}
  - {code: reasoning_split.chat.minimax_m3.false_end.streamed.reasoning_lost, received: text from the script}
  - {code: reasoning_split.chat.minimax_m3.no_answer.streamed.reasoning_lost, received: text from the script}
  - {code: reasoning_split.chat.minimax_m3.cut.streamed.reasoning_lost, received: text from the script}
  - {code: reasoning_split.chat.minimax_m3.then_call.streamed.reasoning_lost, received: text from the script}
  - {code: reasoning_split.chat.minimax_m3.then_text_and_call.streamed.reasoning_lost, received: text from the script}
  - {code: reasoning_split.chat.minimax_m3.with_tools.streamed.reasoning_lost, received: text from the script}
  - {code: reasoning_split.chat.minimax_m3.end_inside_call.streamed.reasoning_lost, received: text from the script}
  - {code: reasoning_split.responses.minimax_m3.then_text.streamed.reasoning_lost, received: text from the script}
  - {code: reasoning_split.responses.minimax_m3.then_text_and_call.streamed.reasoning_lost, received: text from the script}
  - {code: reasoning_split.messages.minimax_m3.then_text.streamed.reasoning_lost, received: text from the script}
  - {code: reasoning_split.messages.minimax_m3.then_text_and_call.streamed.reasoning_lost, received: text from the script}

- reason: a call with other white space, no closing tag or its name last is read differently streamed and unary
  releases: [0.36.0]
  failures:
  - {code: odd_turns.deepseek_r1.no_line_breaks.text, received: text that is empty}
  - {code: odd_turns.deepseek_v3.no_line_breaks.text, received: text that is empty}
  - {code: odd_turns.functiongemma.never_closed.calls, received: text from the script}

- reason: the streamed arguments of a well-written call are broken, or go to the wrong call
  releases: [0.36.0]
  failures:
  - {code: call_parsing.chat.functiongemma.typed.streamed.not_json, received: a call with a part missing}

- reason: a marker inside a string argument is taken for the real one, and the call is lost or changed
  releases: [0.36.0]
  failures:
  - {code: call_parsing.chat.functiongemma.closing_inside.streamed.not_json, received: a call from the script}
  - {code: delta_sizes.functiongemma.opening_inside.all, received: text from the script}
  - {code: delta_sizes.functiongemma.closing_inside.several, received: text from the script}
  - {code: delta_sizes.granite_toolcall_parser.end_inside_call.all, received: text from the script}
  - {code: reasoning_split.chat.granite_toolcall_parser.end_inside_call.unary.arguments, received: a call with a part missing}
  - {code: delta_sizes.qwen4.end_inside_call.all, received: text with a part missing}
  - {code: reasoning_split.chat.qwen4.end_inside_call.unary.arguments, received: a call with a part missing}
  - {code: call_parsing.chat.ripple.closing_inside.unary.not_json, received: a call with a part missing}
  - {code: call_parsing.chat.ripple.closing_inside.streamed.not_json, received: a call with a part missing}
  - {code: reasoning_split.chat.ripple.end_inside_call.unary.arguments, received: a call with a part missing}
  - {code: delta_sizes.zaya.end_inside_call.all, received: text from the script}
  - {code: reasoning_split.chat.zaya.end_inside_call.unary.arguments, received: a call with a part missing}
  - {code: delta_sizes.zaya_xml.end_inside_call.all, received: text from the script}
  - {code: reasoning_split.chat.zaya_xml.end_inside_call.unary.arguments, received: a call with a part missing}

- reason: 'arguments are changed: a string is trimmed or dropped, or a value gets another type'
  releases: [0.36.0]
  failures:
  - {code: call_parsing.chat.functiongemma.like_json.streamed.arguments, received: a call from the script}
  - {code: call_parsing.chat.functiongemma.described.unary.arguments, received: a call from the script}
  - {code: call_parsing.chat.functiongemma.described.streamed.arguments, received: a call from the script}

- reason: several tokens in one delta lose or change calls or text
  releases: [0.36.0]
  failures:
  - {code: delta_sizes.functiongemma.typed.several, received: text from the script}
  - {code: delta_sizes.functiongemma.object_last.all, received: text with a part missing}
  - {code: delta_sizes.functiongemma.described.all, received: text with a part missing}

- reason: its grammar forbids a turn that the model's format allows
  releases: [0.36.0]
  failures:
  - {code: call_parsing.chat.glm45.escaped.unary.forbidden, received: another turn}
  - {code: call_parsing.chat.glm45.non_ascii.unary.forbidden, received: another turn}
  - {code: call_parsing.chat.glm45.after_result.unary.forbidden, received: another turn}
  - {code: call_parsing.chat.glm45.two_choices.unary.forbidden, received: another turn}
  - {code: call_parsing.chat.glm45.described.unary.forbidden, received: another turn}
  - {code: reasoning_split.chat.glm45.then_call.unary.forbidden, received: another turn}
  - {code: reasoning_split.chat.glm45.then_text_and_call.unary.forbidden, received: another turn}
  - {code: reasoning_split.messages.glm45.then_text_and_call.unary.forbidden, received: another turn}
  - {code: text_beside_calls.chat.glm45.text_first.unary.forbidden, received: another turn}
  - {code: text_beside_calls.chat.glm45.false_start_then_call.unary.forbidden, received: another turn}
  - {code: text_beside_calls.messages.glm45.text_first.unary.forbidden, received: another turn}

- reason: reasoning that is empty, never ends, ends twice or holds a call is read differently streamed and unary
  releases: [0.36.0]
  failures:
  - {code: odd_turns.granite.call_in_reasoning.reasoning, received: text that goes on too long}
  - {code: odd_turns.granite.reasoning_closed_twice.reasoning, received: text that goes on too long}
  - {code: odd_turns.granite_toolcall_parser.call_in_reasoning.text, received: text from the script}
  - {code: odd_turns.kimi_k3.reasoning_ends_in_call.reasoning, received: text from the script}
  - {code: odd_turns.kimi_k3.call_in_reasoning.reasoning, received: text from the script}
  - {code: odd_turns.kimi_k3.answer_without_reasoning.reasoning, received: text from the script}
  - {code: odd_turns.muse.call_in_reasoning.text, received: text from the script}
  - {code: odd_turns.musespark.call_in_reasoning.text, received: text from the script}
  - {code: odd_turns.qwen4.call_in_reasoning.text, received: text from the script}
  - {code: odd_turns.ripple.call_in_reasoning.text, received: text from the script}
  - {code: odd_turns.step5.reasoning_closed_twice.text, received: text with a part missing}
  - {code: odd_turns.zaya.call_in_reasoning.text, received: text from the script}

- reason: reasoning is lost, or takes in what follows it
  releases: [0.36.0]
  failures:
  - {code: reasoning_split.chat.granite.then_text.streamed.reasoning_changed, received: text that goes on too long}
  - {code: reasoning_split.chat.granite.false_end.streamed.reasoning_changed, received: text that goes on too long}
  - {code: reasoning_split.chat.granite.no_answer.streamed.reasoning_changed, received: text that goes on too long}
  - {code: reasoning_split.chat.granite.with_tools.streamed.reasoning_changed, received: text that goes on too long}
  - {code: reasoning_split.responses.granite.then_text.streamed.reasoning_changed, received: text that goes on too long}
  - {code: reasoning_split.messages.granite.then_text.streamed.reasoning_changed, received: text that goes on too long}

- reason: a malformed or unfinished call ends with the finish reason `tool_calls`
  releases: [0.36.0]
  failures:
  - {code: malformed_calls.chat.granite_toolcall_parser.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.granite_toolcall_parser.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.granite_toolcall_parser.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.granite_toolcall_parser.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.granite_toolcall_parser.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.granite_toolcall_parser.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.kimi_k3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.kimi_k3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.kimi_k3.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.llama4_json.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.llama4_json.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.poolside_v1.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.poolside_v1.unfinished.streamed.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.qwen4.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.qwen4.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.qwen4.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.qwen4.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.qwen4.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.qwen4.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.ripple.unfinished.unary.not_json, received: a call from the script}
  - {code: malformed_calls.chat.ripple.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.ripple.bad_json.unary.not_json, received: a call from the script}
  - {code: malformed_calls.chat.ripple.bad_json.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.ripple.unfinished.unary.not_json, received: a call from the script}
  - {code: malformed_calls.responses.ripple.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.ripple.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.step5.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.step5.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.step5.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.step5.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.step5.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.step5.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.zaya.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.zaya.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.zaya.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.zaya.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.zaya.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.zaya.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.chat.zaya_xml.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.chat.zaya_xml.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.responses.zaya_xml.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.responses.zaya_xml.unfinished.streamed.not_json, received: a call from the script}
  - {code: malformed_calls.messages.zaya_xml.unfinished.unary.passed_off, received: a call from the script}
  - {code: malformed_calls.messages.zaya_xml.unfinished.streamed.not_json, received: a call from the script}

- reason: text between two calls is read differently streamed and unary
  releases: [0.36.0]
  failures:
  - {code: odd_turns.granite_toolcall_parser.text_between.text, received: text from the script}
  - {code: odd_turns.qwen4.text_between.text, received: text from the script}
  - {code: odd_turns.ripple.text_between.text, received: text from the script}
  - {code: odd_turns.step5.text_between.text, received: text from the script}
  - {code: odd_turns.zaya.text_between.text, received: text from the script}
  - {code: odd_turns.zaya_xml.text_between.text, received: text from the script}

- reason: its grammar lets white space into a strict tool's enum value, and the parser keeps it
  releases: [0.36.0]
  failures:
  - {code: tool_choice.chat.granite_toolcall_parser.unary.padded, received: a call from the script}
  - {code: tool_choice.chat.granite_toolcall_parser.streamed.padded, received: a call from the script}
  - {code: tool_choice.responses.granite_toolcall_parser.unary.padded, received: a call from the script}
  - {code: tool_choice.responses.granite_toolcall_parser.streamed.padded, received: a call from the script}
  - {code: tool_choice.messages.granite_toolcall_parser.unary.padded, received: a call from the script}
  - {code: tool_choice.messages.granite_toolcall_parser.streamed.padded, received: a call from the script}
  - {code: tool_choice.chat.muse.unary.padded, received: a call from the script}
  - {code: tool_choice.chat.muse.streamed.padded, received: a call from the script}
  - {code: tool_choice.responses.muse.unary.padded, received: a call from the script}
  - {code: tool_choice.responses.muse.streamed.padded, received: a call from the script}
  - {code: tool_choice.messages.muse.unary.padded, received: a call from the script}
  - {code: tool_choice.messages.muse.streamed.padded, received: a call from the script}
  - {code: tool_choice.chat.musespark.unary.padded, received: a call from the script}
  - {code: tool_choice.chat.musespark.streamed.padded, received: a call from the script}
  - {code: tool_choice.responses.musespark.unary.padded, received: a call from the script}
  - {code: tool_choice.responses.musespark.streamed.padded, received: a call from the script}
  - {code: tool_choice.messages.musespark.unary.padded, received: a call from the script}
  - {code: tool_choice.messages.musespark.streamed.padded, received: a call from the script}
  - {code: tool_choice.chat.qwen4.unary.padded, received: a call from the script}
  - {code: tool_choice.chat.qwen4.streamed.padded, received: a call from the script}
  - {code: tool_choice.responses.qwen4.unary.padded, received: a call from the script}
  - {code: tool_choice.responses.qwen4.streamed.padded, received: a call from the script}
  - {code: tool_choice.messages.qwen4.unary.padded, received: a call from the script}
  - {code: tool_choice.messages.qwen4.streamed.padded, received: a call from the script}

- reason: an answer that begins with `[` or `{` is lost or changed
  releases: [0.36.0]
  failures:
  - {code: text_beside_calls.chat.llama3_json.brace_first.streamed.text_changed, received: text with a part missing}
  - {code: text_beside_calls.chat.llama4_json.brace_first.streamed.text_changed, received: text with a part missing}

- reason: a named or required tool choice is not enforced, or the call that it forces is not read
  releases: [0.36.0]
  failures:
  - {code: tool_choice.chat.llama3_json.required_misfit.unary.no_call, received: text from the script}
  - {code: tool_choice.chat.llama4_json.required_misfit.unary.no_call, received: text from the script}
  - {code: tool_choice.chat.named.unary.no_call.muse, received: text from the script}
  - {code: tool_choice.chat.named.streamed.no_call.muse, received: text from the script}
  - {code: tool_choice.chat.muse.required.unary.no_call, received: text from the script}
  - {code: tool_choice.chat.muse.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.responses.muse.required.unary.no_call, received: text from the script}
  - {code: tool_choice.responses.muse.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.messages.muse.required.unary.no_call, received: text from the script}
  - {code: tool_choice.messages.muse.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.chat.named.unary.no_call.musespark, received: text from the script}
  - {code: tool_choice.chat.named.streamed.no_call.musespark, received: text from the script}
  - {code: tool_choice.chat.musespark.required.unary.no_call, received: text from the script}
  - {code: tool_choice.chat.musespark.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.responses.musespark.required.unary.no_call, received: text from the script}
  - {code: tool_choice.responses.musespark.required.streamed.no_call, received: text from the script}
  - {code: tool_choice.messages.musespark.required.unary.no_call, received: text from the script}
  - {code: tool_choice.messages.musespark.required.streamed.no_call, received: text from the script}

- reason: when `max_tokens` cuts a call, the whole call or the text before it is lost or changed
  releases: [0.36.0]
  failures:
  - {code: cut_calls.chat.minicpm5.in_second_call.unary.text_lost, received: text from the script}

- reason: text beside a call is lost
  releases: [0.36.0]
  failures:
  - {code: reasoning_split.responses.minicpm5.then_text_and_call.unary.text_lost, received: text from the script}
  - {code: text_beside_calls.responses.minicpm5.text_first.unary.text_lost, received: text from the script}

- reason: a strict tool's schema is not enforced
  releases: [0.36.0]
  failures:
  - {code: tool_choice.chat.muse.required_misfit.unary.schema, received: a call from the script}
  - {code: tool_choice.chat.muse.required_misfit.streamed.schema, received: a call from the script}
  - {code: tool_choice.chat.musespark.required_misfit.unary.schema, received: a call from the script}
  - {code: tool_choice.chat.musespark.required_misfit.streamed.schema, received: a call from the script}

- reason: on Messages, a call that is cut off or malformed gets HTTP 400
  releases: [0.36.0]
  failures:
  - {code: cut_calls.messages.ripple.in_value.unary.http_400, received: 'error: Unterminated string starting at'}
  - {code: malformed_calls.messages.ripple.unfinished.unary.http_400, received: 'error: Unterminated string starting at'}

- reason: arguments of the wrong type are converted differently streamed and unary
  releases: [0.36.0]
  failures:
  - {code: odd_turns.ripple.wrong_types.calls, received: text from the script}

- reason: the reasoning parser `hunyuan_a13b` ends a stream with an error if two tokens come in one delta
  releases: [0.32.0, 0.36.0]
  failures:
  - {code: other_parsers.reasoning.hunyuan_a13b.plain.status, received: 'error: *'}
  - {code: other_parsers.reasoning.hunyuan_a13b.lines.status, received: 'error: *'}
