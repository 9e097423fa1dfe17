"""The routes under /v1. The gate has checked the caller before any of them runs."""
