"""This folder goes on the path of a server's Python."""
