"""The independent checker of records, written from the format pages in docs/.

It shares no code with the capsule, and needs only NumPy. In the order in which a record meets them:

    cli        the command line, and the `threads` that BLAS gets
    verify     one record, from its path to an outcome or one of the `errors`, within a `deadline`
    sources    a folder or a zip archive, as paths and bytes; the only module that reads a record from disk
    sums       SHA256SUMS, and the lists of hashes in a bag
    decoding   JSON and arrays
    shapes     strict comparison of JSON values
    manifest   the views and the cells that a study prescribes
    format_1   a record of format 1, read as format 2
    record     what every record holds: items, locks, features and cells
    bag        the deposit around a record
    chronology the registration, stamp and attestation: their bindings, and what each statement is worth
    grades     the departures, grades and standing that follow from them
    keys       openssl and ssh-keygen, with the reviewer's keys; the only module that runs a program
    analyses   the registry of `match`, `align` and `overlap`, which share the `draws` and `vectors`
    display    outcomes as text or JSON
"""
