"""Sockets: one strict client for every command."""
