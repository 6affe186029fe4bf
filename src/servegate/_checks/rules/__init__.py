"""The checks that send nothing, and that the runner calls whenever it has their evidence."""
