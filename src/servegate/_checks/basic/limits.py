from servegate._checks.rules.limits import limits as limits
