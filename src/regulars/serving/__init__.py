"""A snapshot with newer postings laid over it. It answers requests for lists."""
