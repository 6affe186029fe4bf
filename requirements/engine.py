"""Prints the requirements of an engine's default environment, for scripts/lock.

With `--left-out`, it prints those of the engine's own requirements that are not installed.
"""

import sys

from servegate._engines.table import ENGINES

launch = ENGINES[sys.argv[1]].launch
package, stand_ins = launch.package, launch.package.without_kernels
wanted = [f"{package.name}{package.extras}=={launch.default_release}", *package.requirements]
if "--left-out" in sys.argv:
    print(*stand_ins.left_out, sep="\n")
elif stand_ins:
    marker = "sys_platform == 'linux' and platform_machine == 'x86_64' and python_version < '3.15'"
    print(*(f"{one}; {marker}" for one in (*wanted, *stand_ins.requirements)), sep="\n")
else:
    print(*wanted, *package.with_default_release, sep="\n")
