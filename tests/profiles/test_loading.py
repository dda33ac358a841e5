import pytest

from profiles.errors import InputError
from profiles.loading import bundled_names, load_profile, restore_profile
from profiles.rules import holds
from tests.conftest import DATA
from tests.console.gate.cases import tank_with

TEXT = (DATA / "heated_tank.toml").read_text()


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("max_step", "max_stepp", "actions.adjust_steam.max_stepp: Unknown key. Did you mean 'max_step'?"),
        (
            "[instruments.FI102]",
            '[instruments.FI102]\ntimed_within = "1s"\nsampled_at = { ago = "1h" }',
            "Remove `timed_within`",
        ),
        ("[instruments.FI102]", '[instruments.FI102]\ntimed_within = "1h"', "longer than `max_age`"),
        ("sd = 15", "sdd = 15", "model.disturbances.feed.sdd: Unknown key. Did you mean 'sd'?"),
        ("[approval]", "[aproval]", "aproval: Unknown key. Did you mean 'approval'?"),
        (
            '"TI101 > 70"',
            '"TI1O1 > 70"',
            "hazards.overheating.when: 'TI1O1' is not known here. Did you mean 'TI101'?",
        ),
        ('"TI101 > 70"', '"T > 70"', "Rules see instruments and actuators"),
        ('"TI101 > 70"', '"TI101"', "is a number, not a rule"),
        ('"supervisor"', '"superviser"', "Did you mean 'supervisor'?"),
        (
            '["adjust_steam"]',
            '["adjust_stem"]',
            "'adjust_stem' is not an action. Did you mean 'adjust_steam'?",
        ),
        ('"feed + 0.5 * quench"', '"cold_flow"', "depend on each other"),
        ('drives = "quench"', 'drives = "volume"', "already given by model.parameters.volume"),
        ('horizon = "60min"', "horizon = 60", "not a duration"),
        ("range = [0, 150]", "range = [150, 0]", "low below high"),
        ("max = 90", "max = nan", "finite"),
        ("max = 90", 'max = "90"', "valid number"),
        ("format = 1", "format = 2", "newer than this plantgate"),
        ('instrument = "TI101"', 'instrument = "TI104"', "cannot vouch for itself"),
        ('"Feed flow"', '"Feed\\u001b[2J"', "control character"),
        ("opc.tcp://", "opc.tcp://admin:hunter2@", "cannot hold a user or password"),
    ],
)
def test_an_error_names_the_file_the_line_the_key_and_the_fix(tmp_path, old, new, says):
    path = tmp_path / "tank.toml"
    path.write_text(TEXT.replace(old, new, 1))
    with pytest.raises(InputError) as caught:
        load_profile(path)
    line = TEXT[: TEXT.index(old)].count("\n") + 1
    assert str(caught.value).startswith(f"{path}:{line}: ")
    assert says in str(caught.value)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("content", "says"),
    [(b"[unclosed", "not valid TOML"), (TEXT.encode("utf-16"), "not UTF-8"), (b"", "required")],
)
def test_a_file_that_is_no_profile_gets_a_plain_message(tmp_path, content, says):
    (tmp_path / "x.toml").write_bytes(content)
    with pytest.raises(InputError, match=says):
        load_profile(tmp_path / "x.toml")


def test_a_misspelt_bundled_name_is_offered_its_spelling():
    with pytest.raises(InputError, match="Did you mean 'reactor'"):
        load_profile("reacter")


def test_a_profile_saved_on_windows_is_the_same_profile(tmp_path, tank):
    (tmp_path / "x.toml").write_bytes(TEXT.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_profile(tmp_path / "x.toml").digest == tank.digest


@pytest.mark.parametrize(
    "name", [DATA / "heated_tank.toml", *bundled_names()], ids=lambda name: str(name)[-12:]
)
def test_a_stored_profile_comes_back_whole_without_its_model_function(name):
    profile = load_profile(name)
    assert restore_profile(profile.canonical).canonical == profile.canonical


def test_rules_read_labels_and_booleans():
    profile = tank_with(
        {
            "instruments.Mode": {"type": "enumeration", "values": {"MANUAL": 1, "AUTO": 3}},
            "instruments.Stopped": {"type": "boolean"},
        }
    )
    rule = profile.rule("Mode == 'AUTO' and not Stopped")
    assert [holds(rule, {"Mode": mode, "Stopped": 0.0}) for mode in (1.0, 3.0)] == [False, True]
    with pytest.raises(ValueError, match="Did you mean 'AUTO'"):
        profile.rule("Mode == 'auto'")
    with pytest.raises(ValueError, match="only be compared with an enumeration"):
        profile.rule("TI101 == 'AUTO'")
