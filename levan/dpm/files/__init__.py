"""Models on disk: .levan files, the reference's .mat files, and those that ship with levan."""
