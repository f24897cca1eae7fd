"""Where and how `levan detect` writes what it finds."""
