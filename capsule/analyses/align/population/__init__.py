"""The population search, which `docs/methods.md` explains and `docs/population-format.md` defines.

It is all in the arithmetic of `solvers.exact`, so any machine repeats it bit for bit, with no witness.
"""
