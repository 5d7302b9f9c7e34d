"""A task as plain data, and the confined folder that it is read from."""
