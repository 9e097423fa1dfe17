"""Segments by clustering: encoding the columns, fitting the clusters and naming them."""
