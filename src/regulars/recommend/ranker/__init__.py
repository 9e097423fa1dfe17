"""The default recommender: candidates from product-side signals, ordered by boosted trees."""
