"""Match code by its tokens, which outlast formatters, comments, renaming, compiling and minifying.

`cues` gives the sweep a few words of each part. In a document that has them, `places` finds the stretches
that look like the part's `passages`. `search` has only those read by `lexing`, and records their `runs`.
`verdict` weighs the runs against the task's own code.
"""
