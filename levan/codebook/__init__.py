"""A codebook of visual concepts, learned from words and their images, and image classification with it."""
