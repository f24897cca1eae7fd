"""Long jobs: resumable stages, atomic files and progress."""
