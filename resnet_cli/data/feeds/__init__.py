"""Data layers at run time: they fill a net's inputs with batches."""
