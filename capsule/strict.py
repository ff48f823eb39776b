"""Settings that are read strictly. A mistake is retold with the file, the key and the nearest choice."""

import difflib
import re
from collections.abc import Iterable
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from capsule.errors import InputError

Model = TypeVar("Model", bound=BaseModel)


class Strict(BaseModel):
    """Base of everything read from a manifest or a lock: a misspelt key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True)


def nearest(word: str, choices: Iterable[str]) -> str:
    return difflib.get_close_matches(word.lower(), list(choices), n=1, cutoff=0)[0]


def plain(value: Any) -> Any:
    """Settings with NumPy's numbers and arrays as Python's, and without those that are None."""
    if isinstance(value, dict):
        return {key: plain(entry) for key, entry in value.items() if entry is not None}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    return value.tolist() if hasattr(value, "tolist") else value


def one_of(word: str, choices: list[str]) -> str:
    """For a validator whose choices are known only at run time."""
    if word not in choices:
        raise ValueError(_not_among(word, choices))
    return word


def _not_among(given: Any, choices: list[str]) -> str:
    return f"{given!r} is not one of {', '.join(choices)}; the nearest is {nearest(str(given), choices)!r}."


def validated(model: type[Model], data: Any, source: str) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        lines = [_retell(model, mistake) for mistake in error.errors()]
        raise InputError("\n".join(f"{source}: {line}" for line in lines)) from None


def _retell(model: type[BaseModel], mistake: ErrorDetails) -> str:
    location = [str(part) for part in mistake["loc"] if part != "[key]"]
    # After `encoder`, pydantic inserts the tag of the union's member.
    location = [part for i, part in enumerate(location) if i != 3 or location[2] != "encoder"]
    problem = mistake["msg"].removeprefix("Value error, ").rstrip(".") + "."
    if mistake["type"] == "extra_forbidden":
        problem = (
            f"There is no such key; the nearest is {nearest(location[-1], _keys(model, location[:-1]))!r}."
        )
    elif mistake["type"] == "literal_error" and (
        choices := re.findall("'(.*?)'", mistake["ctx"]["expected"])
    ):
        problem = _not_among(mistake["input"], choices)
    elif mistake["type"] == "missing":
        problem = "This key is needed."
    return f"{'.'.join(location)}: {problem}" if location else problem


def _keys(model: type[BaseModel], location: list[str]) -> list[str]:
    """The keys that the table at `location` takes, read from the model's JSON schema."""
    schema = model.model_json_schema()

    def table(node: dict[str, Any]) -> dict[str, Any] | None:
        if "$ref" in node:
            return schema["$defs"][node["$ref"].rpartition("/")[2]]
        if options := node.get("anyOf") or node.get("oneOf"):
            return next(filter(None, map(table, options)), None)
        return node if node.get("type") in ("object", "array") else None

    node = schema
    for part in location:
        child = node.get("properties", {}).get(part) or node.get("additionalProperties") or node.get("items")
        node = table(child or {}) or node
    return list(node.get("properties") or schema["properties"])
