"""Audiences and campaigns, who was mailed, and what each destination was sent."""
