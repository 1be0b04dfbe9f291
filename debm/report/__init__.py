"""TensorBoard curves and figures."""
