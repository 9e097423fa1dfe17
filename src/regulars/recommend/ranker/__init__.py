"""The default recommender, in two stages: candidate retrieval, then re-ranking by gradient-boosted trees."""
