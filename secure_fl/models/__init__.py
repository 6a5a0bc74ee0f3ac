"""Backbones, the feature cache, the model file and diagnosis."""
