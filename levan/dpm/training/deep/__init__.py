"""Training a model on deep features, from boxes that people drew or that levan found."""
