"""The `overlap` analysis: which of x's sources, files and features also occur in y."""
