"""Accuracy suites: questions with known answers, their prompts and their grader."""
