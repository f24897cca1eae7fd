"""Pictures, plots and pages that show what was learned."""
