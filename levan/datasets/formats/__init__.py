"""A parser for each annotation format. They only report what a file says; `levan.datasets.rules` interprets it."""
