"""Facts that are the same for every shop: countries, exchange rates, and what counts as a charge."""
