"""Forgeries as values, for tables of them. Each is a function that edits a record's folder."""

import numpy as np

from tests.replay.forging import edit_json

DROP = object()


def setting(path, *trail, to):
    """Set one place in a JSON file: to a value, to a function of the old value, or to nothing."""

    def forge(record):
        with edit_json(record / path) as parent:
            for key in trail[:-1]:
                parent = parent[key]
            if to is DROP:
                del parent[trail[-1]]
            else:
                parent[trail[-1]] = to(parent[trail[-1]]) if callable(to) else to

    return forge


def manifest(*trail, to):
    return setting("manifest.json", *trail, to=to)


def results(*trail, to):
    return setting("results.json", *trail, to=to)


def array(path, change):
    return lambda record: np.save(record / path, change(np.load(record / path)))
