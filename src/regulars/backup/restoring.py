"""Makes a shop from a backup. It calls no store and mails nobody until its owner says so."""

from datetime import datetime
from pathlib import Path

from regulars.campaigns.running import pause_without_sending
from regulars.errors import RegularsError, StorageError
from regulars.messages import Action, Hint, Message, Option
from regulars.privacy.forgetting import forget_blocked
from regulars.store.archive import unpacking
from regulars.store.database.blocklist import hashing_secret
from regulars.store.database.copying import replace_tables
from regulars.store.database.keys import Keys
from regulars.store.folder import ShopFolder
from regulars.store.imports import verified_files

# What has happened to people, which going back to a backup does not take back.
_CARRIED_OVER = {
    "who was forgotten": ("forgotten", "owed_removals"),
    "who declined marketing": ("answers",),
    "who was mailed": ("exports", "recipients", "deliveries", "offered_products"),
    "the keys": ("keys", "secrets"),
}


def restore(folder: ShopFolder, backup: Path, old_shop: Path | None) -> Message:
    """Says what is left to do."""
    old = ShopFolder(old_shop.absolute(), {}) if old_shop else None
    if old and not old.manifest.path.is_file():
        raise RegularsError(f"{old.path} has no database. Check ", Option("old_shop"), ", or leave it out.")
    with unpacking(backup, folder) as (draft, about):
        draft.database().check()
        for entry in draft.imports():
            if entry.path.resolve().parent != (draft.path / "imports").resolve():
                raise RegularsError(f"{backup} is damaged: it lists an import that lies outside it.")
            verified_files(entry)
        taken_at = f"{datetime.fromisoformat(about['taken_at']):%Y-%m-%d %H:%M} UTC"
        lines: list[str] = [f"Restored {folder.path} as it was on {taken_at}."]
        lacking = _carry_over(old, draft) if old else list(_CARRIED_OVER)
        if forgotten := forget_blocked(draft) if old else 0:
            lines.append(f"Customers who were forgotten after that are forgotten here too: {forgotten:,}.")
        pause_without_sending(draft)
        needs_secret = bool(Keys(draft.manifest).without_signing_secret())
    if old and lacking:
        lines.append(f"The old shop is too damaged to tell {', or '.join(lacking)}.")
    if "who was forgotten" in lacking:
        lines.append("If you have forgotten a customer or revoked a key since then, do so again.")
    if about["connections"]:
        lines.append(f"Connect again: {', '.join(about['connections'])}.")
    if about["campaigns"]:
        unknown = " They do not know whom they mailed since then." * ("who was mailed" in lacking)
        lines.append(f"These campaigns are paused: {', '.join(about['campaigns'])}.{unknown}")
    if needs_secret:
        lines.append(
            Message(
                "The widget shows no personal lists until you enter its signing secret, which your site has",
                Hint(": ", Action("enter_signing_secret")),
                ".",
            )
        )
    return Message.of_lines(lines)


def _carry_over(old: ShopFolder, draft: ShopFolder) -> list[str]:
    """Gives what could not be read."""
    try:
        is_another = draft.imports() and hashing_secret(old.manifest) != hashing_secret(draft.manifest)
    except StorageError:
        return list(_CARRIED_OVER)
    if is_another:
        raise RegularsError(f"The backup is not of {old.path}. Check ", Option("old_shop"), ".")
    lacking = []
    for what, tables in _CARRIED_OVER.items():
        try:
            replace_tables(old.manifest, draft.manifest, tables)
        except StorageError:
            lacking.append(what)
    return lacking
