"""The flow on its own, as a sampler for a fixed energy."""
