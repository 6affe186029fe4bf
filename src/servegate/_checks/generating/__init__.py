"""Sends a server its generated requests, for the checks of the group `generated` to judge."""
