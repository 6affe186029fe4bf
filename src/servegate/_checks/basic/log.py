from servegate._checks.rules.log import log as log
