"""What must hold between the replies to generated requests, whatever they are."""
