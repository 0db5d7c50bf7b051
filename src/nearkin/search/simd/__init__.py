"""What kernels are written with: a SIMD vector type for Numba, integer tiles, and compilation."""
