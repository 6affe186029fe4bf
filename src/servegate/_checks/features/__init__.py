"""What named settings add to a server: LoRA, speculation, connectors, pooling and more."""
