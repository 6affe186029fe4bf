"""Comparing a stored sample with what was read of it."""


def holds(whole, part):
    """Whether `whole` has everything in `part`. A later release may add fields."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part
