"""Boxed data sets: reading and writing their formats, and average precision.

Reading takes five steps, a module each: `sources` recognises the files, `formats` parses them, `splits` chooses among
the images, `matching` gives each image its annotations, and `rules` turns those into boxes.
"""
