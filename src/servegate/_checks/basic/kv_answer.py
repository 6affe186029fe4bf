from servegate._checks.rules.kv import kv_answer as kv_answer
