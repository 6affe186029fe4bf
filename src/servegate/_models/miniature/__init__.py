"""Miniatures: a model's real architecture at tiny dimensions."""
