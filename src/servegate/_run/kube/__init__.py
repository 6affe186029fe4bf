"""The Kubernetes deploy path."""
