"""Finds an engine's command line and variables in the files that deploy it."""
