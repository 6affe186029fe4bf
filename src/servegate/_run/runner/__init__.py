"""Runs a plan: matrix, start, warm up, send, check, compare."""
