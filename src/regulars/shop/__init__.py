"""The one object that the command line and Python users call. Its verbs are in this package's modules.

They import what they need when they are called, so that a look-up does not pay for the rest.
"""

from typing import Any

from regulars.ingest.summary.account import Account
from regulars.shop.experimenting import Experimenting
from regulars.shop.privacy import Privacy
from regulars.shop.reporting import Reporting
from regulars.shop.serving import Serving


class Shop(Reporting, Serving, Experimenting, Privacy):
    """A shop folder. It is created by the first import, and results follow every import or change of settings.

    `settings` overrules `regulars.toml` for this object, as in `{"segments": {"method": "kmeans"}}`.
    `engine` is "local", "spark" (with an optional `master` URL), or a Spark session.
    """

    def analyze(self, *sources: Any, **options: Any) -> Account:
        """The main job: import, build, and write `report.html`."""
        account = self.import_(*sources, **options)
        self.report()
        return account
