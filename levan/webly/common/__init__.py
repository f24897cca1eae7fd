"""What the stages of both kinds of features share: screening photos, ranking them and selecting among them."""
