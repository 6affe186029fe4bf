"""The group `agents`: what agent clients send, and what they need of a stream and a gateway."""
