"""ISVD++ and its hybrid with clustering. Chen and Wang (2024), doi:10.31449/inf.v48i11.5996."""
