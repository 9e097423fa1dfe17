"""Imports order files piece by piece, in this process or on Spark, with the same code as for a whole file.

files → cutting → parsing → (by order number) → survey, lines → overlay → (by customer) → storing
"""
