"""Turning a plan's server into a process."""
