from servegate._checks.rules.kv import kv_log as kv_log
