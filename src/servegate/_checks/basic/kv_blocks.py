from servegate._checks.rules.kv import kv_blocks as kv_blocks
