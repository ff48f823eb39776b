"""Strict comparison of JSON values: with a shape (`conform`), or with a recomputed value (`agree`).

A shape is one of:

    str, int, bool, dict, list    exactly that type
    float                         a number, with or without a fraction
    object                        anything, because it is checked later
    [shape]                       a list of those
    {"key": shape, "key?": ...}   an object with exactly those keys; one that ends in "?" is optional
    {shape: shape}                an object with any keys of the first shape, and values of the second
    a compiled pattern            text that matches it in full
    a tuple                       one of its values
    a range                       an integer in it
"""

import re
from collections.abc import Collection
from typing import Any

from replay.errors import Disagreement, differences, quote

TYPE_NAMES = {
    str: "text",
    int: "an integer",
    float: "a number",
    bool: "true or false",
    dict: "an object",
    list: "a list",
}


def require(holds: object, check: str, where: str, expected: str, found: object) -> None:
    if not holds:
        raise Disagreement(check, where, f"expected {expected}, found {quote(found)}")


def require_keys(value: Any, keys: Collection[str], where: str, optional: Collection[str] = ()) -> None:
    conform(value, dict, where)
    if problem := differences(extra=value.keys() - {*keys, *optional}, missing=set(keys) - value.keys()):
        raise Disagreement("keys", where, problem)


def is_number(value: object) -> bool:
    return type(value) in (int, float)


def conform(value: Any, shape: Any, where: str) -> None:
    if isinstance(shape, dict) and not all(isinstance(key, str) for key in shape):
        [(keys, values)] = shape.items()
        conform(value, dict, where)
        for key, entry in value.items():
            conform(key, keys, where)
            conform(entry, values, f"{where}, {key[:255]}")  # Each entry within copies this text.
    elif isinstance(shape, dict):
        shapes = {key.removesuffix("?"): inner for key, inner in shape.items()}
        require_keys(value, [key for key in shape if not key.endswith("?")], where, optional=shapes)
        for key in value:
            conform(value[key], shapes[key], f"{where}, {key}")
    elif isinstance(shape, list):
        conform(value, list, where)
        for index, entry in enumerate(value):
            conform(entry, shape[0], f"{where}[{index}]")
    elif isinstance(shape, re.Pattern):
        require(type(value) is str and shape.fullmatch(value), "form", where, shape.pattern, value)
    elif isinstance(shape, tuple):
        allowed = any(_same(value, option) for option in shape)
        require(allowed, "form", where, " or ".join(map(quote, shape)) or "nothing here", value)
    elif isinstance(shape, range):
        expected = f"an integer from {shape[0]:,} to {shape[-1]:,}"
        require(type(value) is int and value in shape, "form", where, expected, value)
    elif shape is not object:
        fits = is_number(value) if shape is float else type(value) is shape
        require(fits, "form", where, TYPE_NAMES[shape], value)


def agree(found: Any, expected: Any, check: str, where: str, margin: float = 0.0) -> None:
    """The record's value is the expected one: floats within the margin, and anything else exactly."""
    if isinstance(expected, float):
        close = is_number(found) and abs(found - expected) <= margin
        require(close, check, where, f"{float(expected)!r} (within {margin:.1e})", found)
    elif type(expected) is dict:
        require_keys(found, expected, f"{where}, {check}")
        for key, entry in expected.items():
            agree(found[key], entry, f"{check}.{key}", where, margin)
    elif margin and type(found) is type(expected) is list and len(found) == len(expected):
        for index, entry in enumerate(expected):
            agree(found[index], entry, check, f"{where}, entry {index}", margin)
    else:
        require(_same(found, expected), check, where, quote(expected), found)


def agree_keys(
    found: Any, expected: dict[str, Any], where: str, margins: dict[str, float] | None = None
) -> None:
    """The record's object has exactly the expected keys and values, so nothing in it goes unchecked."""
    require_keys(found, expected, where)
    for key, value in expected.items():
        agree(found[key], value, key, where, (margins or {}).get(key, 0.0))


def _same(found: Any, expected: Any) -> bool:
    """Equality by which true is not 1, and 1.0 is not 1."""
    if type(found) is not type(expected):
        return False
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(_same, found, expected))
    if isinstance(expected, dict):
        return found.keys() == expected.keys() and all(_same(found[key], expected[key]) for key in expected)
    return bool(found == expected)
