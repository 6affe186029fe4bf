"""From a plan and options to saved results, for every command."""
