"""One run, on either kind of features: its pipeline, results, verdict, corrections and folder."""
