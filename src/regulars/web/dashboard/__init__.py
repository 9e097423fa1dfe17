"""The dashboard: pages rendered on the server, behind a login."""
