"""The only code that knows the operating system: cores, memory, folders, signals and MPI ranks."""
