"""The rules that cut a text into words, for word vectors and ELMo."""

import re
import unicodedata

import regex

from capsule.encoders.recipe import WordRule

ASCII_WORD = re.compile(r"[a-z]+(?:'[a-z]+)?|[0-9]+")
UNICODE_WORD = regex.compile(r"\w+(?:'\w+)?")


def split(text: str, rule: WordRule) -> tuple[list[str], str]:
    """The words, and a note if the rule drops more than spaces and punctuation."""
    text = unicodedata.normalize("NFKC", text)
    if rule == "ascii":
        pattern, text = ASCII_WORD, text.lower()
    else:
        pattern, text = UNICODE_WORD, text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    words = pattern.findall(text)
    dropped = "".join(c for c in pattern.sub("", text) if unicodedata.category(c)[0] in "LMNS")
    return words, f"the text rule drops {dropped!r} and reads {' '.join(words)!r}" if dropped else ""
