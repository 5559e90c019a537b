"""Ready-made nets with their training recipes, and the blocks that they are built from."""
