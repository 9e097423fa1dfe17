"""Changes a shop's settings for someone who does not edit `regulars.toml`."""

import tomllib
from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any

from regulars.reference.exchange_rates import rate_on
from regulars.store.currencies import shop_currency, user_rates
from regulars.store.database.blocklist import Blocklist, read_blocklist
from regulars.store.folder import ShopFolder
from regulars.store.settings import Settings, checked_origins, with_changes
from regulars.store.writing import replace_file


def change_settings(folder: ShopFolder, changes: Mapping[str, Any]) -> None:
    """A new currency leaves the rates in the one that they were written for, and needs a rate itself."""
    folder.create()
    with folder.settings_lock:
        before, imports = folder.settings(), folder.imports()
        former = shop_currency(before, imports)
        if before.rates and changes.get("currency", former) != former:
            changes = {"rates_currency": before.rates_currency or former, **changes}
        edited = with_changes(
            folder.settings_path, _without_the_forgotten(changes, read_blocklist(folder.manifest))
        )
        after = Settings.model_validate(tomllib.loads(edited.decode())).with_rates_from(folder.rates_path)
        shop = shop_currency(after, imports)
        for currency in {entry.details["currency"] or shop for entry in imports} - {shop}:
            rate_on(str(currency), str(shop), date.today(), user_rates(after, imports))
        replace_file(folder.settings_path, edited)


def _without_the_forgotten(changes: Mapping[str, Any], forgotten: Blocklist) -> dict[str, Any]:
    """A form that was opened before they were forgotten still names them."""

    def is_kept(*names: object) -> bool:
        texts = (str(name).strip() for name in names)
        return not any(text in forgotten or ("@" in text and text.lower() in forgotten) for text in texts)

    kept = dict(changes)
    if isinstance(excluded := changes.get("customers.exclude"), list):
        kept["customers.exclude"] = list(filter(is_kept, excluded))
    if isinstance(merged := changes.get("customers.merge"), Mapping):
        kept["customers.merge"] = dict(pair for pair in merged.items() if is_kept(*pair))
    return kept


def set_origins(folder: ShopFolder, origins: Iterable[str]) -> None:
    change_settings(folder, {"serve.origins": checked_origins(origins)})
