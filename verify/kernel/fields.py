"""A certificate's file, and its fields read with their types and limits."""

import re
from collections.abc import Collection
from fractions import Fraction
from typing import Any

from theory.envelope import Format
from theory.errors import InputError, unknown

CERTIFICATE = Format("optaudit-certificate", "certificate", max_bytes=200_000, decimal=str)
MAX_ENTRIES = 64

_NUMBER = re.compile(r"-?\d{1,20}(/[1-9]\d{0,19}|(\.\d{1,20})?([eE][-+]?\d{1,2})?)", re.ASCII)


class Fields:
    """A JSON object. Decimals arrive as text, so that they stay exact."""

    def __init__(self, content: Any, name: str) -> None:
        if not isinstance(content, dict) or len(content) > MAX_ENTRIES:
            raise InputError(f"{name} must be an object with at most {MAX_ENTRIES} entries")
        self.content: dict[str, Any] = content
        self._name = name

    def only(self, known: Collection[str]) -> None:
        for key in self.content:
            if key not in known:
                raise unknown(f"field of {self._name}", key, known)

    def get(self, key: str) -> Any:
        if key not in self.content:
            raise InputError(f"{self._name} has no field {key!r}")
        return self.content[key]

    def part(self, key: str) -> "Fields":
        """An inner object, which is empty if it is left out."""
        return Fields(self.content.get(key, {}), key)

    def text(self, key: str) -> str:
        return text(self.get(key), key)

    def texts(self, key: str) -> dict[str, str]:
        inner = self.part(key)
        return {text(name, key): inner.text(name) for name in inner.content}

    def count(self, key: str, most: int, least: int = 1) -> int:
        value = self.get(key)
        if type(value) is not int or not least <= value <= most:
            raise InputError(f"{key} must be a whole number from {least} to {most:,}")
        return value

    def number(self, key: str, default: Fraction | int | None = None) -> Fraction:
        if default is not None and key not in self.content:
            return Fraction(default)
        return number(self.get(key), key)

    def numbers(self, key: str, most: int) -> list[Fraction]:
        return [number(item, key) for item in items(self.get(key), key, most)]


def text(value: Any, name: str) -> str:
    if type(value) not in (str, int) or not str(value).isprintable():
        raise InputError(f"{name} must be one line of text")
    return str(value)


def number(value: Any, name: str) -> Fraction:
    if type(value) not in (str, int) or not _NUMBER.fullmatch(str(value)):
        raise InputError(f'{name} takes numbers of up to 20 digits, such as 3, -0.25 or "1/3"')
    return Fraction(value)


def items(value: Any, name: str, most: int) -> list[Any]:
    if not isinstance(value, list) or not 1 <= len(value) <= most:
        raise InputError(f"{name} must be a list of 1 to {most:,} entries")
    return value
