"""What sells now in the buyer's country: the fallback alone, which also fills other methods' lists."""

from regulars.recommend.interface import Recommender


class Trending(Recommender):
    summary = "what sells now in the customer's country"


METHOD = Trending
