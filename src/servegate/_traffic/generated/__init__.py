"""Generated requests: made from a server's schema, sent, and their replies normalised."""
