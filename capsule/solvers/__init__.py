"""Kernels that the analyses share: arrays on any device, linear maps, k-means, and assignment solvers."""
