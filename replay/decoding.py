"""Untrusted bytes to JSON values and arrays, by the format's strict rules."""

import io
import json
import math
import warnings
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from replay.errors import CannotCheck, Disagreement, quote

DEEPEST_JSON = 64


def decode_json(content: bytes, path: str) -> Any:
    too_deep = CannotCheck("limit", path, f"expected at most {DEEPEST_JSON} levels of nesting, found more")
    try:
        value = json.loads(
            content.decode("utf-8"),
            object_pairs_hook=_object,
            parse_constant=_finite,
            parse_float=_finite,
            parse_int=_integer,
        )
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise Disagreement("JSON", path, str(error)) from error
    level = [value]
    for _ in range(DEEPEST_JSON):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
    if level:
        raise too_deep
    return value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {quote(key)} is repeated")
    return value


def _finite(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(f"expected a finite number, found {quote(text)}")
    return value


def _integer(text: str) -> int:
    _finite(text)
    return int(text)


def decode_array(content: bytes, path: str) -> NDArray[Any]:
    """A read-only view of the bytes, so a header cannot make the replayer allocate anything."""
    readers = {(1, 0): np.lib.format.read_array_header_1_0, (2, 0): np.lib.format.read_array_header_2_0}
    stream = io.BytesIO(content)
    try:
        with warnings.catch_warnings(action="ignore"):
            shape, fortran_order, dtype = readers[np.lib.format.read_magic(stream)](stream)
    except Exception as error:  # The header is a Python literal, whose parser raises many types.
        if content.startswith(b"\x80"):
            raise CannotCheck("unsafe", path, "expected an array, found a pickle") from error
        raise Disagreement("array", path, "expected a .npy header of version 1 or 2") from error
    if dtype.hasobject:
        raise CannotCheck("unsafe", path, "expected numbers, found an array of objects (a pickle)")
    if dtype.kind not in "biuf" or dtype.itemsize > 8 or dtype.str[0] == ">":
        raise Disagreement("array", path, f"expected a plain little-endian type, found {quote(dtype.str)}")
    if fortran_order:
        raise Disagreement("array", path, "expected C order, found Fortran order")
    if len(shape) > 32 or not all(type(length) is int and 0 <= length < 2**63 for length in shape):
        raise CannotCheck("unsafe", path, "the header claims an impossible shape")
    claimed, held = math.prod(shape) * dtype.itemsize, len(content) - stream.tell()
    if claimed != held:
        raise CannotCheck("unsafe", path, f"the header claims {quote(claimed)} bytes, the file holds {held}")
    try:
        array = np.frombuffer(content, dtype, offset=stream.tell()).reshape(shape)
    except ValueError as error:  # Empty, with other lengths whose product overflows.
        raise CannotCheck("unsafe", path, "the header claims an impossible shape") from error
    if not np.isfinite(array).all():
        raise Disagreement("array", path, "expected finite values, found NaN or infinity")
    return array
