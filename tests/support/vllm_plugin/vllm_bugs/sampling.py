"""A sampling setting is lost, misread, or given to another request."""

import copy
import dataclasses

from vllm_bugs import CHAT, mutate, wrap

_PROCESSORS = "vllm.v1.sample.logits_processor.builtin"


def top_k_spreads(planted):
    def change(logits, settings):
        if (k := settings.top_k) is not None:
            settings.top_k = k.where(k < logits.shape[1], k.min())

    _before_sampling(planted, change)


def top_p_lost_in_batch(planted):
    def change(logits, settings):
        if len(logits) > 1:
            settings.top_p = None

    _before_sampling(planted, change)


def min_p_after_replacement(planted):
    def update(original, self, batch):
        def added(row, params, *rest):
            if self.min_p_cpu[row]:
                params = copy.copy(params)
                params.min_p = 0.0
            return row, params, *rest

        if batch:
            batch = dataclasses.replace(batch, added=[added(*one) for one in batch.added])
        return original(self, batch)

    wrap(planted, f"{_PROCESSORS}:MinPLogitsProcessor.update_state", update)


def min_tokens_off_by_one(planted):
    edit = {"len(out_tok_ids) >= min_toks": "len(out_tok_ids) > min_toks"}
    mutate(planted, f"{_PROCESSORS}:MinTokensLogitsProcessor.update_state", edit)


def penalties_count_prompt(planted):
    both = "torch.cat([prompt_tokens_tensor, output_tokens_tensor], 1)"
    edit = {"output_tokens_tensor, vocab_size": f"{both}, vocab_size"}
    mutate(planted, "vllm.model_executor.layers.utils:apply_penalties", edit)


def penalties_lag(planted):
    edit = {"(output_token_ids,": "([ids[:-1] for ids in output_token_ids],"}
    mutate(planted, "vllm.v1.sample.ops.penalties:apply_all_penalties", edit)


def seed_restarts(planted):
    def change(logits, settings):
        for generator in settings.generators.values():
            generator.manual_seed(generator.initial_seed())

    _before_sampling(planted, change)


def seed_left_behind(planted):
    """A request that moves to another row loses its generator. It is no part of the study."""
    edit = {"self.generators[empty_index] = generator": "pass"}
    mutate(planted, "vllm.v1.worker.gpu_input_batch:InputBatch.condense", edit)


def no_logprobs_without_top(planted):
    edit = {"=logprobs_content)": "=logprobs_content * bool(num_output_top_logprobs))"}
    mutate(planted, f"{CHAT}._create_chat_logprobs", edit)


def _before_sampling(planted, change):
    def sample(original, self, logits, settings, *args, **kwargs):
        change(logits, settings := copy.copy(settings))
        return original(self, logits, settings, *args, **kwargs)

    wrap(planted, "vllm.v1.sample.sampler:Sampler.sample", sample)
