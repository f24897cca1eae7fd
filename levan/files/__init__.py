"""Writing files safely, and the container of .levan files."""
