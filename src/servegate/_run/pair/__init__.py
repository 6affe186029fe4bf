"""A prefill/decode pair: starting it, and sending a case through it."""
