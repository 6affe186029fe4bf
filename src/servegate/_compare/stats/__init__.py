"""The statistical tests behind the verdicts."""
