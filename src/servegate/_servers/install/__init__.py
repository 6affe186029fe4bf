"""Getting an engine onto this machine: environments, conda and builds."""
