import json
import math

import numpy as np
import pytest
from scipy import special

from fedgauge.metrics.intervals import confidence_of
from fedgauge.metrics.meta_analysis import pool_sites


@pytest.mark.parametrize("level", [90, 95])
@pytest.mark.parametrize("measure", ["logit_c", "log_oe"])
@pytest.mark.parametrize("model", ["meta_euroscore", "meta_framingham"])
def test_published_meta_analyses_equal_metafor(reference, model, measure, level):
    expected = json.loads((reference / "meta_analysis.json").read_text())[model][measure]
    studies = expected["inputs"]
    with confidence_of(level / 100):
        found = pool_sites(
            [s["estimate"] for s in studies], [s["se"] ** -2 for s in studies], "real"
        )
    ends = expected[f"level_{level}"]["transformed"]
    assert found.estimate == pytest.approx(expected["estimate"], abs=1e-6)
    assert [found.low, found.high] == pytest.approx(ends["confidence"], abs=1e-6)
    assert [found.new_site_low, found.new_site_high] == pytest.approx(ends["prediction"], abs=1e-6)
    assert found.tau**2 == pytest.approx(expected["tau2"], abs=1e-6)
    assert 100 * found.i2 == pytest.approx(expected["I2_percent"], abs=1e-4)


def test_large_sites_are_pooled_by_their_own_logits():
    values, sizes = np.array([0.7, 0.75, 0.82, 0.66]), np.array([800, 900, 1300, 650])
    plain = pool_sites(special.logit(values), sizes * values * (1 - values), "real")
    found = pool_sites(values, sizes, "proportion")
    assert [found.low, found.high] == pytest.approx(special.expit([plain.low, plain.high]))


@pytest.mark.parametrize("expected_events", [1, 5])
def test_many_small_calibrated_sites_are_not_found_miscalibrated(expected_events):
    rng = np.random.default_rng(0)
    events = rng.poisson(expected_events, 2000) + rng.normal(0, 2, 2000)
    found = pool_sites(
        events / expected_events, [expected_events**2 / (expected_events + 4)] * 2000, "ratio"
    )
    assert found.low < 1 < found.high


def test_many_small_sites_keep_their_sensitivity():
    rng = np.random.default_rng(1)
    events = rng.integers(1, 12, 1000)
    found = pool_sites(rng.binomial(events, 0.85) / events, events, "proportion")
    assert found.estimate == pytest.approx(0.85, abs=0.012)


def test_sites_that_agree_by_chance_keep_a_wide_interval():
    found = pool_sites([0.8, 0.8, 0.8], [150] * 3, "proportion")
    assert found.high - found.low > 0.06
    assert found.new_site_low <= found.low


@pytest.mark.parametrize("values", [[1.0], [0.8], [1.0, 1.0], [0.0, 1.0]])
def test_a_range_for_a_new_site_needs_three_sites(values):
    found = pool_sites(values, [20] * len(values), "proportion")
    assert 0 <= found.low <= found.estimate <= found.high <= 1
    assert math.isnan(found.new_site_low)
