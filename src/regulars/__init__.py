"""Self-hosted customer intelligence for online shops that sell across borders."""
