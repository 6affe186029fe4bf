from servegate._checks.rules.serving import completion as completion
