"""From an image and some models to detections."""
