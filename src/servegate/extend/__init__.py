"""What another package needs to add to servegate. The built-in checks use nothing else."""

from typing import TYPE_CHECKING

from servegate.extend import _checks, _engines, _media, _models, _traffic
from servegate.extend._checks import *  # noqa: F403
from servegate.extend._engines import *  # noqa: F403
from servegate.extend._media import *  # noqa: F403
from servegate.extend._models import *  # noqa: F403
from servegate.extend._traffic import *  # noqa: F403

# Type checkers follow the imports above, and cannot read this sum.
if not TYPE_CHECKING:
    __all__ = sorted(
        name for one in (_checks, _engines, _media, _models, _traffic) for name in one.__all__
    )
