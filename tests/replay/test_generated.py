"""Forgeries that are generated, not chosen: every value and every type, one at a time."""

import json

import numpy as np
import pytest

from replay.verify import verify
from tests.replay import forging
from tests.replay.forging import edit_array, reseal, write_sums
from tests.replay.outcomes import every_match_value_is_checked, rejected
from tests.replay.writing import write_tied


def test_each_cost_in_a_witness(tmp_path):
    path = write_tied(tmp_path) / "witnesses/a__b/costs.npy"
    honest = np.load(path)
    for index in range(120):
        with edit_array(path) as costs:
            costs[:] = honest
            costs[index] += 1e-11
        write_sums(tmp_path)
        rejected(tmp_path, f"costs.npy[{index}]")


@pytest.mark.parametrize("options", [{}, {"paired": False, "seeds": [3, 1], "zscore": True}])
def test_any_one_value_of_the_results(options, tmp_path):
    every_match_value_is_checked(write_tied(tmp_path, **options))


@pytest.mark.parametrize("name", ["manifest", "items", "results", "protocol.lock", "items.lock"])
def test_a_wrong_type_anywhere(name, tmp_path):
    path = write_tied(tmp_path) / f"{name}.json"
    honest = json.loads(path.read_bytes())
    for trail, old in [((), honest), *forging.places(honest)]:
        for wrong in (None, True, 0.5, "?", [[]], {"?": {}}):
            if type(wrong) is not type(old):
                path.write_text(json.dumps(forging.replaced(honest, trail, wrong)))
                (write_sums if "lock" in name else reseal)(tmp_path)
                assert verify(tmp_path).exit_code == 1, (trail, wrong)
