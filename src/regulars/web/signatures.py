"""A shop vouches for a customer's id, so that the widget may see that customer's list and no other."""

import hmac
import time

from fastapi import HTTPException

from regulars.store.database.keys import Key

LONGEST_VALIDITY = 7 * 86_400
_CLOCK_SLACK = 3_600


def sign(signing_secret: str, customer: str, expires: int) -> str:
    return hmac.digest(
        signing_secret.encode(), f"{expires}.{customer}".encode(errors="replace"), "sha256"
    ).hex()


def require_signature(key: Key, customer: str, expires: int | None, signature: str | None) -> None:
    if expires is None or signature is None:
        raise HTTPException(403, "With a public key, a customer needs `expires` and the shop's `signature`.")
    if not time.time() < expires <= time.time() + LONGEST_VALIDITY + _CLOCK_SLACK:
        raise HTTPException(403, "The signature has expired, or `expires` is more than 7 days ahead.")
    assert key.signing_secret
    expected = sign(key.signing_secret, customer, expires)
    if not hmac.compare_digest(expected.encode(), signature.lower().encode(errors="replace")):
        raise HTTPException(
            403, "The signature is not that of this customer under this key's signing secret."
        )
