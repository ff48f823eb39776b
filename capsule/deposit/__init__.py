"""One archive that holds a record, its report and its checker. docs/deposit-format.md gives the layout.

citation   what the depositor says: creators, title, licence, date and DOI
contents   what the documents say of the record, the source and the images
documents  the README and CITATION.cff
crate      the RO-Crate's description
bag        a BagIt bag, streamed into a zip
replaying  running the replayer
archive    all of these in order, as one new file
invenio    requests to Zenodo's API
zenodo     a draft there, from its creation to the upload's checksum
"""

HOURS = 24.0  # The deadline of each replay, unless the depositor gives another.
