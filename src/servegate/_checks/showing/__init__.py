"""Showing media to the parrots that see and hear: what is sent, and what they must say of it."""
