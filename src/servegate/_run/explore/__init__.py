"""Mixed traffic with known answers: drawing it, judging it, and shrinking what fails."""
