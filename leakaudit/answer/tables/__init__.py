"""Find a tabular answer by its values, whatever holds them.

`grids` reads documents, and `model` decides which columns of the answer are keys and which are labels.
`joins` pairs a document's rows with the answer's, `agreement` weighs the pairs against chance, and `verdict`
says what that amounts to. `prose` and `samples` find rows that no table holds. `search` is the sweep's part.
"""
