from servegate._checks.rules.kv import kv_transfer as kv_transfer
