"""Helpers of the stages on HOG, and `stages.HogStages`, which runs them for the pipeline."""
