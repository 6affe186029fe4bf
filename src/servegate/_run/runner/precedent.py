"""The old form."""

from servegate._run.runner.earlier import earlier_starts

precedent_of = earlier_starts
