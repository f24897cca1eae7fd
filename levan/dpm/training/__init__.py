"""Latent SVM training."""
