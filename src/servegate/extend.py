"""What another package needs to add an engine, a case or a check through an entry point."""

from servegate._checks.define import check, reply_check
from servegate._checks.evidence import Check, Evidence
from servegate._checks.outcomes import NotSupported, Undecided, Untestable, Wrong, expect
from servegate._checks.probe import Probe
from servegate._engines.profile import Defect, Engine, Signature, Tokenize
from servegate._plan.cases import Audio, Case, Distribution, Images, Prefix, Video
from servegate._records.request import Dialect

__all__ = [
    "Audio",
    "Case",
    "Check",
    "Defect",
    "Dialect",
    "Distribution",
    "Engine",
    "Evidence",
    "Images",
    "NotSupported",
    "Prefix",
    "Probe",
    "Signature",
    "Tokenize",
    "Undecided",
    "Untestable",
    "Video",
    "Wrong",
    "check",
    "expect",
    "reply_check",
]
