"""Results folders: writing, merging, regrading and resuming."""
