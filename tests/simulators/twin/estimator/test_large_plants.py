"""Plants that are estimated in sections."""

import numpy as np
import pytest
import tomlkit
from scipy.linalg import expm
from scipy.sparse import diags_array

from console.records.snapshot import Snapshot
from simulators.twin.estimator import Estimator, layout, storage
from simulators.twin.estimator.matrices import exponential
from tests.simulators.twin.estimator.rig import Rig, silent
from tests.simulators.twin.families import chain, grid, recycle

CHAIN, RECYCLE, GRID = (tomlkit.dumps(table) for table in (chain(240, 60), recycle(240, 48), grid(256, 40)))


def rig_of(text, **options):
    rig = Rig(text, scan_s=6.0, **options)
    assert rig.estimator.layout.sections
    return rig


@pytest.mark.parametrize("text", [CHAIN, RECYCLE, GRID], ids=["chain", "recycle", "grid"])
def test_sections_give_nearly_what_the_whole_covariance_does(text, monkeypatch):
    sectioned = rig_of(text).run(90).estimate
    monkeypatch.setattr(layout, "LARGEST_WHOLE", 10_000)
    whole = Rig(text, scan_s=6.0).run(90).estimate
    sd, whole_sd = (np.linalg.norm(estimate.spread, axis=1) for estimate in (sectioned, whole))
    assert sd / whole_sd == pytest.approx(1, abs=0.2)
    assert np.abs((sectioned.mean - whole.mean) / whole_sd).max() < 0.6
    # The sum of all the states rests on the correlations between sections too.
    totals = [
        np.linalg.norm((part.drawn(np.eye(part.directions)) - part.mean[:, None])[:240].sum(axis=0))
        for part in (sectioned.components[0], whole.components[0])
    ]
    assert totals[0] == pytest.approx(totals[1], rel=0.15)


def test_a_calm_plant_is_trusted_and_teaches_nothing_of_its_time_constant():
    rig = Rig(tomlkit.dumps(chain(600, 150)), scan_s=1.0)
    assert not rig.complaints(24)
    assert rig.error("lag") < 0.3 and rig.sd("lag") > 0.8


def test_a_plant_that_has_settled_away_from_its_declared_states_is_trusted():
    rig = Rig(tomlkit.dumps(recycle(600, 150)), scan_s=1.0)
    rig.set(**{f"load{unit}": (-1.0) ** unit * 1.5 for unit in range(30)})
    rig.values = rig.model.advance(rig.values, rig.inputs, 10_000)
    assert not rig.complaints(24)
    assert rig.knows("k", 0.003)


def test_a_step_in_a_shared_disturbance_is_followed_and_trusted():
    rig = rig_of(GRID).run(600)
    rig.set(air=62)
    assert not rig.complaints(240)
    assert rig.knows("air", 1.0)


def test_a_move_teaches_the_shared_time_constant():
    rig = rig_of(CHAIN, lag=11.5).run(60)
    rig.set(u=60)
    assert not rig.complaints(240)
    assert rig.knows("lag", 0.1)


@pytest.mark.parametrize("name", ["load0", "load7", "load11"])
def test_an_upset_in_any_section_is_followed_and_trusted(name):
    rig = rig_of(RECYCLE).run(90)
    rig.set(**{name: 4})
    assert not rig.complaints(144)
    assert rig.knows(name, 0.3)


def test_an_estimate_between_scans_follows_the_plant_on():
    rig = rig_of(CHAIN).run(60)
    rig.set(u=70)
    rig.run(12)
    now = rig.estimate.mean
    later = rig.model.advance(now[:, None], rig.inputs, 3.0)[:, 0]
    assert later[0] - now[0] > 1
    assert rig.estimator.estimate(rig.now_s + 3).mean == pytest.approx(later, abs=1e-3)


def test_a_shifted_instrument_is_named():
    rig = rig_of(GRID).run(90)
    name = rig.model.instruments[20]
    assert name in rig.run(30, **{name: lambda value: value + 6}).untrusted


def test_a_limit_whose_instruments_have_all_gone_silent_is_unobserved():
    rig = rig_of(CHAIN).run(30)
    downstream = [name for name in rig.model.instruments if int(name[1:]) >= 150]
    rig.scan_s = 900.0
    assert not rig.run(8100, **dict.fromkeys(downstream[1:], silent)).estimate.unobserved
    assert [
        each.limit for each in rig.run(8100, **dict.fromkeys(downstream, silent)).estimate.unobserved
    ] == ["hot"]


def test_delays_and_switches_work_in_sections():
    table = chain(260, 40)
    table["model"]["states"]["x100"]["rate"] = "(delay(x99, 30) - x100) / lag"
    table["instruments"]["HIGH"] = {"type": "boolean", "measures": "x3 > 55"}
    rig = rig_of(tomlkit.dumps(table))
    rig.noise[-1] = 0
    rig.run(60).set(load=8)
    assert not rig.complaints(180)
    assert rig.knows("load", 0.5) and rig.knows("x101", 1.0)


def test_it_goes_on_from_a_saved_state_and_its_snapshot_draws_the_same_plants():
    rig = rig_of(CHAIN).run(60)
    restored = Estimator(rig.model, 0.0, storage.loads(storage.dumps(rig.estimator.state(), "key"), "key"))
    assert np.array_equal(restored.estimate(66.0).spread, rig.estimator.estimate(66.0).spread)
    snapshot = Snapshot(at_s=0, readings={}, estimate=rig.estimate)
    again = Snapshot.model_validate_json(snapshot.model_dump_json())
    part, other = snapshot.estimate.components[0], again.estimate.components[0]
    z = np.random.default_rng(0).standard_normal((part.directions, 3))
    assert part.local and np.array_equal(part.drawn(z), other.drawn(z))


@pytest.mark.parametrize("rate", [1e-4, 0.5, 30, 1e4])
def test_the_sparse_exponential_is_right_however_stiff(rate):
    rates = rate * np.random.default_rng(0).uniform(0.01, 1, 200)
    matrix = diags_array([-rates, 0.7 * rates[1:], 0.3 * rates[:-1]], offsets=[0, -1, 1], format="csr")
    assert exponential(matrix).toarray() == pytest.approx(expm(matrix.toarray()), abs=1e-4 * min(rate, 1))
