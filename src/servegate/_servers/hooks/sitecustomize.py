"""Python runs this as it starts, in each process of a server that has this folder on PYTHONPATH.

The folder's code runs in the server's own Python, so it needs the standard library alone and never
imports servegate. `servegate._servers.hooking` says what is to be hooked.
"""

import importlib

importlib.import_module("servegate_hooks").install()
