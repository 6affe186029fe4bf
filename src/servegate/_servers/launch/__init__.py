"""Turning a plan's server into a process. `launcher.py` says how."""
