"""The report as one HTML file."""

from html import escape

from regulars.report.contents import Contents


def render_report(contents: Contents) -> str:
    title = escape(contents.name or "Your shop")
    imports = "".join(f"<pre>{escape(str(account))}</pre>" for account in contents.accounts)
    return f'<!doctype html><meta charset="utf-8"><title>{title}</title><h1>{title}</h1>{imports}'
