"""What sells now in the buyer's country. It is the shelf that fills every other method's lists."""

from regulars.recommend.interface import Recommender


class Trending(Recommender):
    summary = "what sells now in the customer's country"


METHOD = Trending
