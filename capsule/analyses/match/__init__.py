"""The `match` analysis: assign n things to n things by their distances alone."""
