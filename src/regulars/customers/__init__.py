"""RFMQ, segments and cohorts."""
