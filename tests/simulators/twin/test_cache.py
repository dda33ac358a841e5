import stat
import subprocess
import sys

import pytest

from simulators.twin.compiler import native
from simulators.twin.model import Model
from tests.conftest import DATA
from tests.simulators.twin.building import profile_of, roll


def lag(gain=1, bound=1, horizon="100s", rate="gain - x"):
    limits = {"it": {"of": "x", "max": bound}}
    return profile_of({"x": (0, rate)}, limits=limits, horizon=horizon, model={"parameters": {"gain": gain}})


@pytest.fixture
def compiles(private_cache, monkeypatch):
    """Whether a profile is compiled by a process that has just started. The model must work either way."""
    solver = {key: engine for key, engine in native._loaded.items() if engine.get_function_address("work")}

    def build(profile):
        monkeypatch.setattr(native, "_loaded", dict(solver))
        messages = []
        settled = roll(Model(profile, messages.append)).end.item() + profile.envelope["it"].max
        assert settled == pytest.approx(profile.model.parameters["gain"].value, rel=1e-4)
        return messages == ["Compiling the equations of test"]

    return build


def test_editing_numbers_compiles_nothing_and_editing_equations_does(compiles):
    assert compiles(lag())
    assert not compiles(lag(gain=3, bound=7, horizon="1h"))
    assert compiles(lag(rate="2 * (gain - x)"))


@pytest.mark.parametrize(
    "damage", [lambda code: b"", lambda code: code[:-9], lambda code: code[:99] + b"?" + code[100:]]
)
def test_a_damaged_entry_is_compiled_again_and_replaced(compiles, private_cache, damage):
    compiles(lag())
    [entry] = private_cache.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert compiles(lag())
    assert not compiles(lag())


def test_the_cache_is_private_and_is_not_trusted_once_others_can_write_to_it(compiles, private_cache):
    compiles(lag())
    assert stat.S_IMODE(private_cache.stat().st_mode) == 0o700
    private_cache.chmod(0o777)
    assert compiles(lag())


def test_a_cache_that_cannot_be_made_only_costs_time(compiles, private_cache):
    private_cache.parent.rmdir()
    private_cache.parent.write_text("a file in the way")
    assert compiles(lag())


def test_code_for_another_processor_is_not_used(private_cache, monkeypatch):
    def source():
        return "define void @f() {\nret void\n}"

    native.load("two processors", source)
    triple, name, features = native._processor()
    monkeypatch.setattr(native, "_processor", lambda: (triple, name, features + ","))
    native.load("two processors", source)
    assert len(list(private_cache.iterdir())) == 2


def test_the_longest_unused_entries_make_room(compiles, private_cache, monkeypatch):
    monkeypatch.setattr(native, "MAX_ENTRIES", 2)
    for speed in (2, 3, 4):
        compiles(lag(rate=f"{speed} * (gain - x)"))
    assert len(list(private_cache.iterdir())) == 2


def test_processes_that_start_together_agree_and_a_warm_start_needs_no_numba(tank, tmp_path):
    Model(tank)
    edited = tmp_path / "edited.toml"
    edited.write_text((DATA / "heated_tank.toml").read_text().replace("0.5 * quench", "0.625 * quench"))
    script = (
        "import sys; from profiles.loading import load_profile; from simulators.twin.model import Model\n"
        "model = Model(load_profile(sys.argv[1])); inputs = {'steam': 40, 'quench': 8}\n"
        "print(model.evaluate(model.start(inputs), inputs)['cold_flow'].item(), 'numba' in sys.modules)"
    )
    command = [sys.executable, "-P", "-c", script, edited]
    children = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert [child.communicate(timeout=250)[0] for child in children] == ["55.0 False\n"] * 2
