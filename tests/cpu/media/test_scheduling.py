"""Making media leaves the process as it was."""

import os
import subprocess
import sys

import pytest

MAKE_CLIPS = """
import os
from servegate._checks.showing.formats import _clips
print("av1" in dict(_clips()), os.sched_getscheduler(0))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells a thread's policy")
def test_encoding_av1_does_not_make_us_a_real_time_process():
    """SVT-AV1 does that to its caller as root, and every server started later would inherit it."""
    said = subprocess.check_output([sys.executable, "-c", MAKE_CLIPS], text=True)
    assert said.split() == ["True", str(os.sched_getscheduler(0))]
