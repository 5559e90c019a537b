"""Using trained weights on new images."""
