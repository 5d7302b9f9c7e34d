"""Write a repaired copy of a work directory or an image."""
