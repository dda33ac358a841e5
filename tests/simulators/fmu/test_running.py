"""FMUs in their child process, and as the simulated plant."""

import stat
import zipfile
from contextlib import closing

import numpy as np
import psutil
import pytest

from profiles.documents import Document
from profiles.errors import InputError
from profiles.loading import parse_profile
from profiles.schema.simulation import Fault
from simulators.fmu import archive, supervision
from simulators.fmu.bound import BoundFmu, Leg
from simulators.plant.fmu_plant import FmuModel
from simulators.plant.plant import SimulatedPlant
from tests.simulators.fmu.heaters import TAGS, after, heater, settles_at, tag_list

SWITCHES = '[actuators.boost]\ntype = "boolean"\n[instruments.is_hot]\ntype = "boolean"\n'
OPEN = [Leg({"steam": 50}, 1.0), Leg({"steam": 90}, 10.0, 3)]


def bound(folder, path, text=TAGS):
    return closing(BoundFmu(path, tag_list(folder, text).profile))


def children():
    return [child for child in psutil.Process().children() if "simulators.fmu.child" in child.cmdline()]


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(
    ("kind", "fixed"), [("CoSimulation", False), ("CoSimulation", True), ("ModelExchange", False)]
)
def test_each_kind_of_fmu_follows_its_equation_in_the_tags_units(tmp_path, version, kind, fixed):
    with bound(tmp_path, heater(tmp_path, version, kind, fixed_step=fixed), TAGS + SWITCHES) as fmu:
        rest = fmu.at_rest({})
        rows = fmu.run(rest, [Leg({"steam": 80}, 10.0, 6)])
        boosted = fmu.run(rest, [Leg({"boost": 1}, 600.0)])
    true = np.array([after(10 * step, 80) for step in range(1, 7)])
    assert rows[:, 0] == pytest.approx(true, abs=0.1)
    assert rows[:, 1].tolist() == (true > 70).tolist()
    assert boosted[0, 0] == pytest.approx(65, abs=0.01)
    assert not any("heater" in region.path for region in psutil.Process().memory_maps())
    assert not children()


def test_a_new_child_takes_over_from_one_that_has_made_many_instances(tmp_path, monkeypatch):
    monkeypatch.setattr(supervision, "INSTANCES_IN_A_PROCESS", 2)
    with bound(tmp_path, heater(tmp_path, kind="ModelExchange")) as fmu:
        first, runs = children(), [fmu.run((), OPEN) for _ in range(3)]
        assert len(children()) == 1 and children() != first
    assert (runs[0] == runs[2]).all()


@pytest.mark.parametrize(
    ("misbehave", "limit", "message"),
    [
        ("*(volatile int *)0 = 1", "", "crashed"),
        ('fputs("no licence", stderr); exit(7)', "", r"crashed \(exit status 7\)"),
        ('for (;;) puts("busy")', 'fmu_timeout = "1s"', "hangs.*time limit of 1 s"),
        ("for (;;) memset(malloc(1 << 20), 1, 1 << 20)", "fmu_memory_mb = 200", "limit of 200 MB"),
    ],
)
def test_an_fmu_that_misbehaves_is_stopped_with_the_reason(tmp_path, misbehave, limit, message):
    with bound(tmp_path, heater(tmp_path, misbehave=misbehave), f"{TAGS}[simulation]\n{limit}") as fmu:
        with pytest.raises(InputError, match=message):
            fmu.run((), OPEN)
        assert not children()


@pytest.mark.parametrize("kind", ["CoSimulation", "ModelExchange"])
@pytest.mark.parametrize("misbehave", ["return 3", "h->v[FEED] = NAN"])
def test_a_run_that_the_fmu_gives_up_ends_in_nan_and_spoils_no_other(tmp_path, kind, misbehave):
    with bound(tmp_path, heater(tmp_path, kind=kind, misbehave=misbehave)) as fmu:
        assert np.isnan(fmu.run((), OPEN)[:, 0]).tolist() == [False, True, True, True]
        assert fmu.run((), [Leg({"steam": 60}, 600.0)])[0, 0] == pytest.approx(settles_at(60), abs=0.01)


def link(name):
    member = zipfile.ZipInfo(name)
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


@pytest.mark.parametrize(
    ("member", "message"),
    [
        (("../escaped", "x"), "unsafe"),
        (("/escaped", "x"), "unsafe"),
        (("a\\..\\..\\escaped", "x"), "unsafe"),
        (("C:escaped", "x"), "unsafe"),
        ((link("resources/link"), ".."), "is a link"),
        (("resources/padding", bytes(20_000_000)), "too large"),
    ],
    ids=range(6),
)
def test_an_unsafe_or_huge_archive_is_refused_before_anything_is_unpacked(
    tmp_path, monkeypatch, member, message
):
    monkeypatch.setattr(archive, "RATIO_FROM_BYTES", 1_000_000)
    (folder := tmp_path / "unpacked").mkdir()
    with pytest.raises(InputError, match=message):
        archive.unpack(heater(tmp_path, more=[member]), folder)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["heater.fmu", "unpacked"]


def test_a_file_that_is_no_usable_fmu_is_refused_with_the_cause(tmp_path):
    profile = tag_list(tmp_path).profile
    with pytest.raises(InputError, match=r"no binary for this platform.*only for sparc"):
        BoundFmu(path := heater(tmp_path, platform="sparc"), profile)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match="not a whole"):
        BoundFmu(path, profile)
    with zipfile.ZipFile(path, "w") as broken:
        broken.writestr("modelDescription.xml", "<fmiModelDescription")
    with pytest.raises(InputError, match=r"modelDescription\.xml that cannot be read"):
        BoundFmu(path, profile)
    assert not children()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("steam", "stem", "no scalar variable 'stem'.*Did you mean 'steam'"),
        ("[actuators.steam]", '[actuators.steam]\nfmu = "T"', "neither an input"),
        ("degC", "bar", "in K, which cannot be converted"),
    ],
)
def test_tags_that_do_not_fit_the_fmu_are_refused(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        BoundFmu(heater(tmp_path), tag_list(tmp_path, TAGS.replace(old, new)).profile)
    assert not children()


def test_the_simulated_plant_follows_the_fmu_through_moves_faults_and_a_rewind(tmp_path):
    model = FmuModel(tag_list(tmp_path).profile, heater(tmp_path), lambda _: None)
    with closing(model.fmu):
        plant = SimulatedPlant(model)
        saved = plant.save()
        plant.write("steam", 70)
        plant.advance(60)
        assert plant.goals()[0]["temperature"] == pytest.approx(after(60, 70), abs=0.1)
        plant.restore(saved)
        plant.inject(Fault(kind="change", target="fmu.feed", value=303.15))
        plant.advance(400)
        assert plant.signals()["TI1"].value == pytest.approx(70, abs=0.5)
        with pytest.raises(InputError, match=r"Did you mean 'fmu\.feed'"):
            plant.inject(Fault(kind="change", target="fmu.fed", value=1.0))


def test_a_written_models_limits_are_worked_out_from_the_fmus_own_variables(tmp_path):
    text = TAGS.replace('fmu = "T"', 'measures = "celsius"').replace('of = "TI1"', 'of = "celsius"')
    text = text.replace("[actuators.steam]", '[actuators.steam]\ndrives = "u"')
    text += '[model]\nparameters.zero = 273.15\nequations.celsius = "T - zero"\n'
    text += 'states.T = { value = 1, rate = "u" }'
    model = FmuModel(parse_profile(Document("heater", text)), path := heater(tmp_path), lambda _: None)
    with closing(model.fmu):
        assert SimulatedPlant(model).truth()["TI1"] == pytest.approx(60, abs=0.1)
    renamed = parse_profile(
        Document("heater", text.replace("T - z", "Tk - z").replace("states.T", "states.Tk"))
    )
    with pytest.raises(InputError, match="no scalar variable 'Tk'"):
        FmuModel(renamed, path, lambda _: None)
