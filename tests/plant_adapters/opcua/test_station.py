"""`plantgate serve --allow-writes`, as a process, between HTTP and a control system served by node-opcua."""

import itertools
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import httpx
import pytest

from tests.plant_adapters.opcua.control_system import NODES, Program
from tests.plant_adapters.opcua.controller import Controller, Write
from tests.plant_adapters.opcua.rig import MODES

PLANTGATE = [sys.executable, "-P", "-m", "console.cli"]
PROFILE = Path(__file__).with_name("control_system.toml")
PASSWORD = "a long enough password"
PATIENCE_S = 90


class ControlRoom:
    """An operator and a supervisor, at a station's API."""

    def __init__(self, http, controller):
        self.http, self.controller = http, controller
        self.ids = itertools.count()
        self.tokens = {
            role: http.post("/login", json={"name": role, "password": PASSWORD}).json()["token"]
            for role in ("operator", "supervisor")
        }

    def call(self, path, body=None, role="operator"):
        headers = {"Authorization": f"Bearer {self.tokens[role]}"}
        response = self.http.request("POST" if body else "GET", path, json=body, headers=headers)
        assert response.is_success, response.text
        return response.json()

    def propose(self, action, **values):
        proposal = {"id": f"move-{next(self.ids)}", "decision": "act", "action": action, "set": values}
        proposal |= {"objective": "product_temperature", "evidence": ["TI101"], "reason": "To try it."}
        return self.call("/proposals", proposal)["fact"]

    def wait(self, fact, **wanted):
        deadline = time.monotonic() + PATIENCE_S
        while not wanted.items() <= (view := self.call(f"/proposals/{fact}")).items():
            assert time.monotonic() < deadline, view
            time.sleep(0.1)
        return view

    def execute(self, fact):
        self.wait(fact, outcome="eligible")
        self.call(f"/proposals/{fact}/execute", {"reason": "Going ahead."})
        return fact

    def story(self, fact):
        return str(self.call(f"/proposals/{fact}")["timeline"])

    def writes(self, node):
        return [write for write in self.controller.writes if write.name == node]


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    folder = tmp_path_factory.mktemp("control-room")
    data = ["--data", str(folder / "data")]
    for role in ("operator", "supervisor"):
        add = [*PLANTGATE, "user", "add", role, "--role", role, "--password-stdin", *data]
        subprocess.run(add, input=PASSWORD, text=True, check=True, capture_output=True)
    controller = Controller("node-opcua", folder, NODES).start()
    controller.program = Program(controller)
    serve = [*PLANTGATE, "serve", PROFILE, *data, "--port", "0", "--endpoint", controller.endpoint]
    station = subprocess.Popen(
        [*serve, "--allow-writes"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    try:
        with httpx.Client(base_url=f"{station.stdout.readline().split()[-1]}/v1", timeout=PATIENCE_S) as http:
            yield ControlRoom(http, controller)
        station.send_signal(signal.SIGTERM)
        _, complaints = station.communicate(timeout=PATIENCE_S)
        assert (station.returncode, "Traceback" in complaints) == (0, False), complaints
        assert controller.order("sessions") == []
    finally:
        station.kill()
        station.wait()
        controller.stop()


def codes(view):
    return [check["code"] for check in view["failed"]]


def test_an_approved_setpoint_is_written_as_a_float_and_confirmed_when_its_ramp_arrives(room):
    fact = room.propose("set_temperature", TIC101_SP=63.3)
    room.wait(fact, outcome="needs_approval")
    room.call(f"/proposals/{fact}/escalate", {"reason": "Please sign."})
    room.call(f"/proposals/{fact}/approve", {"reason": "Agreed.", "password": PASSWORD}, "supervisor")
    room.wait(room.execute(fact), state="confirmed")
    assert room.writes("TIC101.SP") == [Write("TIC101.SP", pytest.approx(63.3), "Float", False)]
    assert room.controller.values["TIC101.WSP"] == pytest.approx(63.3)
    readings = {tag["name"]: tag for tag in room.call("/instruments")}
    assert (readings["TIC101_SP"]["value"], readings["TI101"]["problem"]) == (63.3, None)
    assert "outside_change" not in str(room.call("/facts?after=0"))


def test_a_setpoint_that_would_overheat_the_tank_is_blocked_by_its_consequence(room):
    fact = room.propose("set_temperature", TIC101_SP=115)
    assert "ENVELOPE_BREACHED" in codes(room.wait(fact, outcome="blocked", not_evaluated=[]))


def test_a_setpoint_cannot_be_moved_while_its_loop_is_in_manual(room):
    fact = room.propose("set_temperature", TIC101_SP=61)
    room.controller.set("TIC101.MODE", MODES["MAN"])
    view = room.wait(fact, outcome="blocked", first_failed_tier="T3")
    room.controller.set("TIC101.MODE", MODES["AUTO"])
    assert "TIC101_MODE" in str(view["failed"])


def test_a_momentary_command_is_sent_once_and_confirmed_although_it_resets_itself(room):
    fact = room.execute(room.propose("start_pump", P102_START=True))
    room.wait(fact, state="confirmed", effect="met")
    assert room.writes("P102.START") == [Write("P102.START", True, "Boolean", False)]
    assert room.controller.values["P102.START"] is False


@pytest.mark.parametrize(
    ("node", "kept", "status"),
    [("HC1", 17.5, "GoodClamped"), ("HC2", 19.25, "Good")],
    ids=["clamped", "other"],
)
def test_a_write_stored_as_another_value_is_not_confirmed_with_the_value_found(room, node, kept, status):
    room.controller.handlers[node] = lambda _: room.controller.set(node, kept) or status
    fact = room.execute(room.propose("trim", **{node: 20}))
    room.wait(fact, state="not_confirmed")
    assert f"Found {node} = {kept}" in room.story(fact)


def test_a_write_that_the_program_puts_back_is_not_confirmed(room):
    def put_back(value):
        room.controller.set("HC3", value)
        threading.Timer(0.4, room.controller.set, ("HC3", 10)).start()

    room.controller.handlers["HC3"] = put_back
    fact = room.execute(room.propose("trim", HC3=20))
    room.wait(fact, state="not_confirmed")
    assert "Found HC3 = 10" in room.story(fact)


def test_a_value_that_its_node_cannot_hold_is_stopped_before_any_write(room):
    fact = room.execute(room.propose("trim", SC6=12.5))
    assert "cannot hold 12.5" in room.story(fact)
    assert room.writes("SC6") == []


def test_a_scaled_value_is_written_as_its_nearest_count_and_confirmed(room):
    room.wait(room.execute(room.propose("trim", AO7=33.3)), state="confirmed")
    assert room.writes("AO7") == [Write("AO7", 9207, "Int16", False)]


def test_a_standby_server_blocks_a_move_until_it_is_in_service_again(room):
    fact = room.propose("trim", AO7=40)
    room.controller.order("service", level=1, state=0)
    view = room.wait(fact, first_failed_tier="T1")
    room.controller.order("service", level=255, state=0)
    assert codes(view)[0] == "SERVER_NOT_READY"
    room.wait(room.execute(fact), state="confirmed")


def test_a_write_answered_late_is_unknown_until_its_value_arrives(room):
    released = threading.Event()
    room.controller.handlers["HC4"] = lambda value: (
        released.wait(PATIENCE_S) and room.controller.set("HC4", value)
    )
    fact = room.execute(room.propose("trim", HC4=20))
    room.wait(fact, state="unknown")
    released.set()
    room.wait(fact, state="confirmed")
    assert len(room.writes("HC4")) == 1


def test_a_write_never_answered_holds_its_actuator_until_a_person_settles_it(room):
    room.controller.handlers["HC5"] = lambda _: threading.Event().wait()
    fact = room.execute(room.propose("trim", HC5=20))
    room.wait(fact, state="unknown")
    again = room.propose("trim", HC5=21)
    assert codes(room.wait(again, first_failed_tier="T3")) == ["ACTUATOR_HELD"]
    room.call(f"/proposals/{fact}/settle", {"reason": "It has not moved."})
    room.wait(fact, state="not_confirmed")
    assert len(room.writes("HC5")) == 1


def test_a_stopped_controller_blocks_every_move(room):
    fact = room.propose("trim", SC6=15)
    room.controller.running = False
    view = room.wait(fact, first_failed_tier="T1")
    room.controller.running = True
    assert codes(view)[0] == "CONTROLLER_STOPPED"
    assert codes(view).count("CONTROLLER_STOPPED") == 1
