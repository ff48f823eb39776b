"""Combinatorial kernels on bare arrays, shared by the analyses. Importing one loads numba."""
