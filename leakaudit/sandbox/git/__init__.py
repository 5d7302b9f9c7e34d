"""Read an untrusted git object store safely."""
