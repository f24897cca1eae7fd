"""Features from a small pretrained network."""
