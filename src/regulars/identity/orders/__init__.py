"""Which exported orders and reported payments are copies of one order, and which copy stands."""
