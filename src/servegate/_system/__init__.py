"""This machine: files, the cache, git, processes, and keeping secrets out of what is written."""
