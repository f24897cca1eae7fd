"""Decoding images, and measuring and drawing boxes."""
