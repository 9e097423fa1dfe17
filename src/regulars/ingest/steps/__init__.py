"""The steps of an import, in order: opening, scanning, planning, applying, comparing, storing, matching payments.

Rows go from chunks of a file, to buckets of whole orders, to shards of whole customers. A small import is one chunk
for each file and one bucket, all in memory.
"""
