"""`retrieval_metrics`, against sorting each query's gallery."""

from itertools import permutations

import numpy as np
import pytest
from sklearn.metrics.pairwise import cosine_similarity

from capsule import CapsuleError, retrieval_metrics


def by_sorting(x, y, labels, gallery):
    """Ties are broken by the order of `gallery`."""
    found = {}
    for query, similarities in enumerate(cosine_similarity(x, y).round(9)):
        ranked = sorted(gallery, key=lambda row: -similarities[row])
        alike = [row for row in ranked if labels[row] == labels[query]]
        own = {f"class_hit@{k}": alike[0] in ranked[:k] for k in (1, 5, 10)}
        for suffix, rows in (("", ranked), ("_in_class", alike)):
            if len(rows) > 1:
                own[f"foscttm{suffix}"] = rows.index(query) / (len(rows) - 1)
                own |= {f"recall{suffix}@{k}": query in rows[:k] for k in (1, 5, 10)}
        for name, value in own.items():
            found.setdefault(name, []).append(value)
    return {name: np.mean(values) for name, values in found.items()}


@pytest.mark.parametrize("seed", range(4))
def test_every_metric_is_that_of_a_sorted_gallery(seed):
    random = np.random.default_rng(seed)
    x, noise = random.normal(size=(2, 80, 4))
    y = (x + seed * noise) * random.uniform(0.1, 10, size=(80, 1))  # Lengths do not count.
    labels = [-1, *random.integers(4, size=79)]  # One pair is alone in its class.
    expected = by_sorting(x, y, labels, range(80))
    assert retrieval_metrics(x, y, labels) == pytest.approx(expected)
    plain = retrieval_metrics(x, y)
    assert plain == pytest.approx({key: value for key, value in expected.items() if "class" not in key})


def test_ties_earn_the_mean_over_every_order():
    x = np.array([[1, 0], [1, 0], [0, 1], [1, 1], [-1, 0], [1, 1]])
    y, labels = np.array([[1, 0], [2, 0], [1, 0], [0, 1], [0, -1], [3, 3]]), "aabbab"
    each = [by_sorting(x, y, labels, order) for order in permutations(range(6))]
    expected = {name: np.mean([found[name] for found in each]) for name in each[0]}
    assert retrieval_metrics(x, y, [*labels]) == pytest.approx(expected)


def test_the_metrics_come_in_a_records_order(aligned):
    recorded = aligned.cell()["fits"]["blind"]["scores"]["scored"]["x_to_y"]
    assert [*retrieval_metrics(np.eye(4), np.eye(4), [0, 0, 1, 1])] == [*recorded]


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (np.eye(3), np.eye(3, 4), "in one space"),
        (np.eye(3), np.eye(2, 3), "in one space"),
        ([[1, 2]], [[1, 2]], "two or more pairs"),
        (np.eye(3), np.diag([1, 0, 1]), "Y: row 1 is all zeros"),
    ],
)
def test_rows_that_cannot_be_scored_are_refused(x, y, message):
    with pytest.raises(CapsuleError, match=message):
        retrieval_metrics(x, y)
