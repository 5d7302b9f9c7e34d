"""Match code by its tokens, which outlast formatters, comments, renaming, compiling to JavaScript and minifying.

`cues` gives the sweep a few words of each part. `search` finds the places in a document that have most words of some
passage, and has only those read by `lexing`. `runs` turns tokens into comparable runs, and `verdict` weighs them.
"""
