"""Every task of a benchmark against its built image."""
