"""One room for each analysis. `capsule.registry` lists them, and what each holds."""
