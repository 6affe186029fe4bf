"""The public names for models."""

__all__: list[str] = []
