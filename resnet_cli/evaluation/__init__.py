"""Running a net on its data, and the figures that a test gives."""
