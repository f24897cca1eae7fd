"""Work side by side: threads, worker processes and clusters."""
