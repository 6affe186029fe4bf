"""The group `media`: what reached the model, as the parrots that see and hear tell it."""
