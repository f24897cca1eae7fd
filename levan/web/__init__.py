"""The HTTP client, the ngram corpora and image search."""
