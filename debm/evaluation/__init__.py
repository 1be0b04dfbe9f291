"""Scoring a model, independently of the sampler that trained it."""
