"""What `gen-net` and the `data` commands do with a whole data set."""
