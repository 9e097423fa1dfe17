"""The server: the storefront API, the widget and the dashboard. It only wraps `Shop`."""
