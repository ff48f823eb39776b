"""The independent checker of records, written from docs/record-format.md.

It shares no code with the capsule, and needs only NumPy. In the order in which a record meets them:

    cli        the command line
    verify     one record, from its path to an outcome
    sources    a folder or a zip archive, as paths and bytes; the only module that reads a record from disk
    sums       SHA256SUMS
    decoding   JSON and arrays
    shapes     strict comparison of JSON values
    manifest   the views and the cells that a study prescribes
    record     what every record holds: items, locks, features and cells
    analyses   the registry of analyses, `match` and `maps`, which recompute the numbers
    draws      the hash streams
    display    outcomes as text or JSON
"""
