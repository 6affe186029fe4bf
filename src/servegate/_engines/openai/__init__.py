"""Any other server that speaks OpenAI's API."""

from servegate._engines.profile import Engine
from servegate._records.request import Dialect

# `ignore_eos` is no part of that API, and a strict server refuses unknown fields.
OPENAI = Engine(name="openai", generic=True, dialect=Dialect(ignore_eos=False))
