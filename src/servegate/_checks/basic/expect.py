from servegate._checks.rules.expect import Expectations as Expectations
from servegate._checks.rules.expect import expect as expect
from servegate._checks.rules.expect import misses as misses
