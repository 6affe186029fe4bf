"""Asking git about a folder, which need not be a repository."""

from pathlib import Path

from servegate._system.commands import ask


def git(folder: Path, *arguments: str) -> str:
    """What git prints, or nothing if it fails or is missing."""
    return ask("git", *arguments, cwd=folder) or ""


def this_commit() -> str | None:
    return git(Path(), "rev-parse", "--verify", "HEAD") or None
