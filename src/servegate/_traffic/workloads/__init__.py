"""Requests, with what is expected of them."""
