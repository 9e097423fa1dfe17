"""A customer's rights: to see what is held on them, and to be forgotten."""
