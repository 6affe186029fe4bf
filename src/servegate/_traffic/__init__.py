"""What is sent, and how: media, workloads, the client and timed load."""
