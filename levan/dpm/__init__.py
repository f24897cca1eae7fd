"""Deformable part models: their files, detection and latent training."""
