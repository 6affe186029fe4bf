"""Supervised processes, and whose fault it is when one dies."""
