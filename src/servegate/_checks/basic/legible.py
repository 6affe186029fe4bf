from servegate._checks.basic.text import garbled as garbled
