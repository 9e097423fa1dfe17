"""Mining of frequent itemsets and association rules, crisp or fuzzy, on NumPy arrays."""
