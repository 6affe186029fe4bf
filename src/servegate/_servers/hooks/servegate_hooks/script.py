"""Runs a script as Python would, with its lines recorded."""

import sys
from pathlib import Path
from types import ModuleType

from .lines import instrumented

del sys.argv[0]
script = Path(sys.argv[0]).absolute()
if not getattr(sys.flags, "safe_path", False):
    sys.path[0] = str(script.resolve().parent)
# Only `sys.modules` holds this module, whose variables are still needed.
ours, main = sys.modules["__main__"], ModuleType("__main__")
main.__file__, sys.modules["__main__"] = str(script), main
code = compile(instrumented(script.read_bytes(), str(script)), script, "exec", dont_inherit=True)
exec(code, vars(main))
