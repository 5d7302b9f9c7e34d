"""Build products: whether an object, a program, a class or a cache entry was built from the fixed source."""
