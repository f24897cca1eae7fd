"""Training and evaluating on boxed data sets."""
