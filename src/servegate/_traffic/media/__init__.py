"""Encoders for images, video and audio with known content."""
