"""How the API and the dashboard name the options and actions in a message."""

from markupsafe import Markup, escape

from regulars.messages import Action, CommandLine, Interface, Message, Option, Setting
from regulars.web.dashboard.labels import IMPORT_OPTIONS

_API_PARAMETERS = {"where", "n", "product", "similar"}

_CONTROLS = {
    **{name: f"the import option “{label}”" for name, label in IMPORT_OPTIONS.items()},
    "map": "“Read as” when you check the columns",
    "where": "the condition",
    "n": "the length of the list",
    "margin": "“Margin in %”",
    "offer": "“Edit”",
    "since": "“Who moved since the end of”",
}
_UPLOAD = "“Upload and check” on the Data page", "/data"
# The words for an action, and the page that has its control.
_PAGES = {
    "import_": _UPLOAD,
    "analyze": _UPLOAD,
    "undo": ("the undo button on the Data page", "/data"),
    "changed_orders": ("“Changed orders” on the Data page", "/data"),
    "variants": ("“Sizes and colours”", "/variants"),
    "regroup": ("“Split” or “Merge” there", None),
    "report": ("“Share as a report” on the overview", "/"),
    "status": ("the overview", "/"),
    "connect": ("“Connections”", "/data/connections"),
    "keys": ("“Access” in Settings", "/settings/keys"),
    "sales": ("“Sales”", "/sales"),
    "customer": ("“Customers”", "/customers"),
    "set_tag": ("“Tags”", "/tags"),
    "run_campaign": ("“Yes, send it” on the campaign's page", None),
    "set_campaign": ("“Switch on” on the campaign's page", None),
    "build": ("“Work out all results anew” in Settings", "/settings#analysis"),
    "update_rates": ("“Fetch the latest rates” in Settings", "/settings#rates"),
}
_SETTINGS = {
    "site": ("Website", "shop"),
    "currency": ("Currency", "shop"),
    "[rates]": ("Exchange rates", "rates"),
    "rates_currency": ("Exchange rates", "rates"),
    "[products]": ("What counts as a product", "counted"),
    "[customers]": ("Who counts as a customer", "customers"),
    "[[restrictions]]": ("Borders", "borders"),
    "[recommend]": ("Analysis", "analysis"),
}


class HttpApi(CommandLine):
    """Names the API's parameters. An action is a command for whoever runs the server."""

    def option(self, option: Option) -> str | None:
        return f"`{option.name}`" if option.name in _API_PARAMETERS else None


class Dashboard(Interface):
    """Names controls, and links to their pages. All that it gives is HTML."""

    def render(self, message: object) -> Markup:
        found = getattr(message, "message", message)
        return Markup(self._joined(found.parts)) if isinstance(found, Message) else escape(found)

    def option(self, option: Option) -> str | None:
        if option.name == "map" and len(option.choices) > 1:
            return "the choices below"
        if option.name == "since" and option.choices:
            return escape(f"{option.choices[0]} as the date “From”")
        return _CONTROLS.get(option.name)

    def action(self, action: Action) -> str | None:
        return _linked(*_PAGES[action.method]) if action.method in _PAGES else None

    def setting(self, setting: Setting) -> str:
        title, anchor = _SETTINGS[setting.key]
        return _linked(f"“{title}” in Settings", f"/settings#{anchor}")


def _linked(words: str, path: str | None) -> Markup:
    return Markup('<a href="{}">{}</a>').format(path, words) if path else escape(words)
