import pytest

from console.engineering.direct_adapter import DirectAdapter
from console.judging.snapshot_builder import SnapshotBuilder
from profiles.loading import load_profile
from profiles.schema.simulation import Fault
from simulators.plant.plant import SimulatedPlant
from simulators.twin.model import Model


@pytest.mark.parametrize("at_s", [18, 23, 29, 30])
def test_a_step_anywhere_between_sparse_scans_is_taken_for_the_upset_that_it_is(at_s):
    model = Model(load_profile("reactor"))
    hot_feed = Fault(kind="change", target="preheat_error", value=22.5, at=f"{at_s}s")
    plant = SimulatedPlant(model, seed=9, faults=[hot_feed])
    adapter, builder = DirectAdapter(plant), SnapshotBuilder(model.profile, model)
    for gap_s in (2, 13) * 8:
        plant.advance(gap_s)
        builder.feed(adapter.scan())
    estimate = builder.snapshot(plant.now_s).estimate
    assert estimate.untrusted is None
    assert estimate.mean[model.variables.index("preheat_error")] == pytest.approx(22.5, abs=1)


def test_a_loss_of_steam_that_takes_the_column_past_its_reboilers_capacity_is_trusted():
    model = Model(load_profile("column"))
    plant = SimulatedPlant(model, faults=[Fault(kind="change", target="steam", value=4.6, at="61s")])
    adapter, builder = DirectAdapter(plant), SnapshotBuilder(model.profile, model)
    for _ in range(45):
        plant.advance(2)
        builder.feed(adapter.scan())
    estimate = builder.snapshot(plant.now_s).estimate
    assert estimate.untrusted is None and not estimate.doubts
    assert estimate.mean[model.variables.index("steam")] == pytest.approx(4.6, abs=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_the_reactors_model_stays_trusted_as_its_valve_comes_off_the_stop_in_a_rescue(seed):
    model = Model(load_profile("reactor"))
    plant = SimulatedPlant(model, seed=seed, faults=[Fault(kind="change", target="supply", value=0.315)])
    while plant.truth()["T"] < 56.4:
        plant.advance(2)
    adapter, builder = DirectAdapter(plant), SnapshotBuilder(model.profile, model)
    for second in range(0, 660, 2):
        plant.advance(2)
        builder.feed(adapter.scan())
        if second == 60:
            plant.write("HV105", 80)
        if second % 30 == 0:
            assert builder.snapshot(plant.now_s).estimate.untrusted is None
