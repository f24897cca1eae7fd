"""Learning a detector from the images of phrases, with no boxes: one file for each stage."""
