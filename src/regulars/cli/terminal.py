"""Keeps users' text from steering the terminal."""

import re

from regulars.messages import CommandLine

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(message: object) -> str:
    return _CONTROL.sub("\ufffd", CommandLine().render(message))
