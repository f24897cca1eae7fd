"""Long jobs: resumable stages and their progress."""
