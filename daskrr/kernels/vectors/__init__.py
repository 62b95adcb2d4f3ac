"""Arrays, vectors and bits, as kernels see them."""
