"""plantgate browse, doctor and cert, against both servers."""

import tomllib

from hypothesis import given
from hypothesis import strategies as st

from plant_adapters.opcua.browsing import ServerTag
from plant_adapters.opcua.starter import write_starter
from profiles.loading import load_profile
from profiles.schema.connection import Connection
from tests.plant_adapters.opcua.controller import PASSWORD, USER, free_port
from tests.plant_adapters.opcua.rig import ACTUATORS, MODES, method, node, number, write_profile


def test_browse_lists_each_tag_with_its_type_unit_and_range(controller, plantgate):
    tags = {tag["node"]: tag for tag in plantgate("browse", controller.endpoint, "--json").objects}
    wanted = {"path": "Unit/TI1", "data_type": "Float", "unit": "degC", "range": [0, 150], "writable": False}
    assert wanted.items() <= tags[node("TI1")].items()
    assert (tags[node("Mode")]["values"], tags[node("Mode")]["writable"]) == (MODES, True)
    assert all(tag["path"].count("/") == 1 for tag in tags.values())
    table = plantgate("browse", controller.endpoint, "--match", "s?", "--under", node("Unit")).out
    assert table.splitlines()[1].split() == ["SP", "Float", "50", "%", "0", "to", "100", "write", node("SP")]
    assert controller.order("sessions") == []


def test_browse_writes_a_profile_that_loads_and_passes_doctor(controller, plantgate, tmp_path):
    path = tmp_path / "unit.toml"
    choice = ["--match", "TI1", "--match", "Run", "--match", "Note", "--actuator", "SP", "--actuator", "Mode"]
    assert plantgate("browse", controller.endpoint, *choice, "--write", path).code == 0
    profile = load_profile(path)
    assert (set(profile.instruments), set(profile.actuators)) == (
        {"Run", "Unit_TI1", "Unit_TI1_2"},
        {"SP", "Mode"},
    )
    assert (profile.actuators["SP"].range, profile.actuators["Mode"].values) == ((0, 100), MODES)
    assert plantgate("doctor", path).code == 0
    again = plantgate("browse", controller.endpoint, "--write", path)
    assert (again.code, "already exists" in again.err, load_profile(path).digest) == (2, True, profile.digest)


def test_browse_names_a_pattern_that_fits_nothing(controller, plantgate):
    run = plantgate("browse", controller.endpoint, "--match", "Cuont")
    assert run == (2, "", "No tag on the server fits 'Cuont'. Did you mean 'Count'?\n")


def test_browse_gives_one_message_for_a_server_that_it_cannot_or_may_not_reach(plantgate):
    for url, words in [
        (f"opc.tcp://127.0.0.1:{free_port()}", "Nothing answers at"),
        ("opc.tcp://plc.invalid:4840", "--connection PROFILE"),
    ]:
        run = plantgate("browse", url)
        assert (run.code, run.out, words in run.err, run.err.count("\n")) == (2, "", True, 1)


@given(st.lists(st.tuples(st.text(max_size=70), st.text(max_size=6)), min_size=1, max_size=4))
def test_any_names_from_a_server_give_a_profile_whose_tags_rules_can_use(tmp_path_factory, paths):
    path = tmp_path_factory.mktemp("starter") / "unit.toml"
    tags = [
        ServerTag(p, node(i), "Int32", kind, 1e9, p[0], None, {p[0]: 0, p[1]: 1}, False, p[0])
        for i, p in enumerate(paths * 2)
        for kind in ("number", "enumeration")
    ]
    write_starter(path, Connection(security="none"), path.parent, tags, ())
    profile = load_profile(path)
    assert len(profile.tags) == len(tags)
    assert all(profile.rule(f"{name} > 0").is_condition for name in profile.tags)


def test_doctor_passes_a_sound_profile_without_writing(controller, plantgate, tmp_path):
    actuators = ACTUATORS | {"Count": {"node": node("Count"), "range": [0, 100]}}
    heartbeat = {"node": node("Beat"), "within": "30s"}
    path = write_profile(tmp_path, controller.endpoint, actuators=actuators, heartbeat=heartbeat)
    run = plantgate("doctor", path, "--json")
    assert [check for check in run.objects if check["result"] != "ok"] == []
    assert {"connection", "TI1", "SP", "X, Tool method", "heartbeat"} <= {c["subject"] for c in run.objects}
    assert (run.code, controller.writes, controller.order("sessions")) == (0, [], [])


def test_doctor_says_whether_each_timed_instrument_can_be_dated(controller, plantgate, tmp_path):
    timed = {"TI1": number("TI1", timed_within="1s"), "FI2": number("FI2", timed_within="0.001ms")}
    run = plantgate("doctor", write_profile(tmp_path, controller.endpoint, timed, {}), "--json")
    results = {check["subject"]: check["result"] for check in run.objects}
    coarse_clock = controller.kind == "asyncua"
    assert results["TI1 timed_within"] == ("warning" if coarse_clock else "ok")
    assert (results["FI2 timed_within"], run.code) == ("warning", 0)


def test_doctor_names_every_fault_and_its_fix_in_one_run(controller, plantgate, tmp_path):
    controller.running = False
    controller.set("Lab", 95, status="BadSensorFailure")
    instruments = {
        "GONE": number("Nothing"),
        "MISSPELT": number("TI1", node="nsu=urn:example:unti;s=TI1"),
        "GARBLED": number("TI1", node="TI1"),
        "BARE": {"range": [0, 1]},
        "TEXT": number("Note"),
        "INDEXED": number("TI1", node="ns=2;s=TI1"),
        "KELVIN": number("TI1", range=[0, 423]),
        "LAB": number("Lab", sampled_at={"node": node("FI2"), "ago": "1h"}),
    }
    actuators = {
        "LOCKED": {"node": node("FI2"), "range": [0, 100], "readback": {"node": node("Nothing")}},
        "Count": ACTUATORS["Count"],
        "X": ACTUATORS["X"],
        "PARK": {"type": "boolean", "momentary": True, "method": method("Park")},
    }
    heartbeat = {"node": node("Beat"), "within": "200ms"}
    path = write_profile(tmp_path, controller.endpoint, instruments, actuators, heartbeat=heartbeat)
    run = plantgate("doctor", path, "--json")
    said = {check["subject"]: f"{check['result']}: {check['message']}" for check in run.objects}
    for subject, words in {
        "GONE": "problem: The server has no variable",
        "MISSPELT": "Did you mean 'urn:example:unit'?",
        "GARBLED": "Write it as nsu=URI;s=NAME",
        "BARE": "gives it no `node`",
        "TEXT": "String, which is no number",
        "INDEXED": "Write its node as nsu=urn:example:",
        "KELVIN": "warning: The server gives its range as 0 to 150",
        "LAB": "warning: It is bad: BadSensorFailure",
        "LAB sampled_at": "Name a DateTime node",
        "LOCKED": "may not write it",
        "LOCKED readback": "has no variable",
        "Count": "Int16, which cannot hold",
        "X method": "takes 2 arguments and the profile passes 1",
        "PARK method": "has no method",
        "heartbeat": "problem: It did not change",
    }.items():
        assert words in said[subject]
    assert (run.code, controller.writes) == (1, [])


def test_cert_makes_ours_once_with_a_private_key_and_says_what_to_add(plantgate, tmp_path):
    path = write_profile(tmp_path, "opc.tcp://127.0.0.1:1")
    advice = tomllib.loads(plantgate("cert", "make", path).out.partition("set:\n")[2])
    assert advice["security"] == "sign_and_encrypt"
    assert (tmp_path / advice["private_key"]).stat().st_mode & 0o777 == 0o600
    before = plantgate("cert", "show", tmp_path / advice["certificate"]).out
    assert plantgate("cert", "make", path).code == 2
    assert "urn:plantgate:" in before == plantgate("cert", "show", tmp_path / advice["certificate"]).out


def test_cert_trusts_a_server_only_on_its_fingerprint(controller, plantgate, tmp_path, monkeypatch):
    monkeypatch.setenv("UNIT_PASSWORD", PASSWORD)
    keys = {"certificate": str(controller.certificate), "private_key": str(controller.key)}
    keys |= {"security": "sign_and_encrypt", "username": USER, "password_env": "UNIT_PASSWORD"}
    path = write_profile(tmp_path, controller.endpoint, actuators={}, server_certificate="plc.der", **keys)
    unconfirmed = plantgate("cert", "trust", path)
    assert (unconfirmed.code, plantgate("cert", "trust", path, "--fingerprint", "").code) == (2, 1)
    untrusted = plantgate("doctor", path)
    assert (untrusted.code, "plantgate cert trust" in untrusted.out) == (1, True)
    as_controllers_show_it = bytes.fromhex(unconfirmed.out.split()[-1]).hex(":").upper()
    assert plantgate("cert", "trust", path, "--fingerprint", as_controllers_show_it).code == 0
    assert "signed and encrypted (Basic256Sha256), as gate" in plantgate("doctor", path).out
    copy = tmp_path / "elsewhere/unit.toml"
    copy.parent.mkdir()
    assert plantgate("browse", controller.endpoint, "--connection", path, "--write", copy).code == 0
    assert plantgate("doctor", copy).code == 0
    assert PASSWORD not in copy.read_text()
