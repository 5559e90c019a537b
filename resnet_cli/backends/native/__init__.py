"""The native back end: Python loop nests, traced into LLVM vector code for the exact shapes of a net."""
