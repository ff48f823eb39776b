"""From pictures and texts to unit vectors: `catalog.resolve`, then `fetch.fetch`, then `extract.extract`."""
