"""debm."""
