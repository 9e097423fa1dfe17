"""The routes under /v1. `AuthMiddleware` has checked the caller before any of them runs."""
