"""Write this study's inputs from the handwritten digits that scikit-learn ships."""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

digits = load_digits()
pictures = digits.images
views = {
    "pixels": digits.data,
    "profiles": np.hstack([pictures.sum(axis=1), pictures.sum(axis=2)]),
}
for name, features in views.items():
    np.save(Path(__file__).with_name(f"{name}.npy"), features.astype(np.float16))  # Small integers: exact.
Path(__file__).with_name("digits.txt").write_text("".join(f"{digit}\n" for digit in digits.target))
