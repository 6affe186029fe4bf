"""One send loop for open and closed load, and its measurements."""
