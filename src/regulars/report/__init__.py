"""The report: findings, charts and templates."""
