"""Recipes in Python: the commands that each function runs or returns, with its helpers inlined."""
