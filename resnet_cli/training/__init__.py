"""Training and testing: the solver loop, snapshots, logs and MPI ranks."""
