"""The only code that knows the operating system: cores, memory, files, signals, shells and MPI ranks."""
