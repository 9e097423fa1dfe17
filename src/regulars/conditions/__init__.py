"""Users' SQL conditions: parsed once into a tree, which is then evaluated, inspected or written out."""
