"""Which orders are one order, and which ids are one customer. Imports, postings, lists and `forget` all ask here."""
