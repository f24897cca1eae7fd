"""Video files, through PyAV: reading frames, writing drawn ones, and detecting in them."""
