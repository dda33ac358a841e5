"""The routes as a caller with no client sees them."""

import json
from typing import get_args

import jsonschema

from console.api.calls import MAX_BODY_BYTES
from console.records.views import Verb
from tests.conftest import DATA
from tests.stations import HALVE_STEAM, PASSWORD, QUENCH, ROLES, overheating_reactor, overheating_tank

PEOPLE = set(ROLES) - {"advisor"}
PROPOSERS = {"advisor", "operator", "supervisor"}
CREW = {"operator", "supervisor"}
# Who gets past the role check. A route that is missing here fails the test.
MAY = {
    "POST /proposals": PROPOSERS,
    "POST /dry-runs": PROPOSERS,
    "POST /previews": CREW,
    "POST /previews/safe-range": CREW,
    "GET /way-forward": PROPOSERS,
    **{f"POST /proposals/{{fact}}/{verb}": CREW for verb in get_args(Verb)},
    "POST /proposals/{fact}/approve": {"supervisor"},
    "POST /proposals/{fact}/refuse": {"supervisor"},
    "POST /proposals/{fact}/withdraw": PROPOSERS,
    "POST /instruments/{name}/flag": PEOPLE,
    "POST /instruments/{name}/unflag": PEOPLE,
    "POST /profile": {"engineer"},
    "GET /drill": {"supervisor", "engineer", "instructor"},
    "POST /proposals/{fact}/instruct": {"supervisor"},
    "POST /notes": PEOPLE,
    "POST /events/acknowledge": CREW,
    "POST /handover/accept": CREW,
    "POST /targets/{name}": CREW,
    "POST /targets/{name}/end": CREW,
    "GET /targets": set(ROLES),
    "POST /seen": PEOPLE,
    "POST /heartbeat": set(ROLES),
    "POST /logout": PEOPLE,
    **{
        f"GET /{path}": set(ROLES)
        for path in (
            *("me", "overview", "instruments", "instruments/{name}/history", "capabilities", "context"),
            *("schema", "forecast", "non-actions", "facts", "facts/{fact}", "facts/stream"),
            *("proposals/{fact}", "proposals/{fact}/forecast", "proposals/{fact}/exploration"),
        )
    },
}


async def test_every_route_admits_exactly_its_roles_and_nobody_without_a_token(hot):
    paths = (await hot.call("operator", "GET", "/openapi.json")).json()["paths"]
    published = {
        f"{method.upper()} {path.removeprefix('/v1')}".replace("{verb}", verb)
        for path, methods in paths.items()
        for method in methods
        for verb in get_args(Verb)
    }
    assert published == {*MAY, "POST /login"}
    fact = await hot.advisor.propose(HALVE_STEAM)
    admitted = {route: set() for route in MAY}
    for route in sorted(MAY, key=lambda route: "logout" in route):
        method, path = route.split()
        # A step on a proposal that is not there gets past the role check, and changes nothing.
        path = path.format(fact=fact if method == "GET" else 10**6, name="LI106")
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": hot.operator.token}):
            assert (await hot.call(None, method, path, content="[", headers=headers)).status_code == 401, (
                route
            )
        body = {"reason": "A reason.", "password": PASSWORD, "proposals": []} if method == "POST" else None
        for role in ROLES:
            status = await hot.status(role, method, path, json=body)
            assert status != 401, route
            assert status < 500, route
            if status != 403:
                admitted[route].add(role)
    assert admitted == MAY


async def test_a_move_goes_from_login_to_confirmed_with_the_published_bodies(hot):
    login = await hot.call(None, "POST", "/login", json={"name": "operator", "password": PASSWORD})
    assert list(login.json()) == ["token"]
    mine = {"Authorization": f"Bearer {login.json()['token']}"}
    instrument = (await hot.call(None, "GET", "/instruments", headers=mine)).json()[0]
    assert instrument.keys() >= {"name", "value", "unit", "age_s", "problem"}
    capabilities = (await hot.call("advisor", "GET", "/capabilities")).json()
    assert [action["name"] for action in capabilities["actions"]] == ["adjust_steam", "open_quench"]

    proposed = await hot.call("advisor", "POST", "/proposals", json={**QUENCH, "id": "quench"})
    assert (proposed.status_code, list(proposed.json())) == (200, ["fact"])
    path = f"/proposals/{proposed.json()['fact']}"
    view = (await hot.call("operator", "GET", path)).json()
    expected = {"proposal": "quench", "outcome": "needs_approval", "first_failed_tier": "T3", "state": "open"}
    assert view.items() >= {**expected, "effect": None, "repeat_of": None}.items()
    assert ("score" in view, "rank" in view, "consequence" in view) == (False, False, True)

    for role, verb in (("operator", "escalate"), ("supervisor", "approve"), ("operator", "execute")):
        step = await hot.call(role, "POST", f"{path}/{verb}", json={"reason": "Yes.", "password": PASSWORD})
        assert (step.status_code, list(step.json())) == (200, ["fact"])
    await hot.run(10)
    assert (await hot.call("advisor", "GET", path)).json()["state"] == "confirmed"
    assert hot.plant.inputs["quench"] == 50


async def test_each_refusal_has_its_status_and_a_sentence_and_records_nothing(hot):
    fact = await hot.advisor.propose({**QUENCH, "id": "one"})
    await hot.operator.verb(fact, "escalate", "Please sign.")
    head, approve = hot.station.head, f"/proposals/{fact}/approve"
    cases = [
        (401, None, "/login", json.dumps({"name": "operator", "password": "wrong"})),
        (422, None, "/login", json.dumps({"name": "operator", "password": 1234})),
        (403, "operator", approve, "not even JSON"),
        (403, "supervisor", approve, json.dumps({"reason": "Agreed.", "password": "wrong"})),
        (403, "supervisor", approve, json.dumps({"reason": "Agreed."})),
        *(
            (422, "supervisor", approve, json.dumps({"reason": r, "password": PASSWORD}))
            for r in ("", " \n", 7)
        ),
        (422, "operator", f"/proposals/{fact}/decline", "{}"),
        *((422, "advisor", "/proposals", body) for body in ("", "[]", '"open it"', "{", "null", b"\xff{}")),
        (422, "advisor", "/proposals", '{"a":' * 20_000),
        (413, "advisor", "/proposals", json.dumps({"reason": "x" * MAX_BODY_BYTES})),
        (409, "advisor", "/proposals", json.dumps({**HALVE_STEAM, "id": "one"})),
        (409, "operator", f"/proposals/{fact}/settle", '{"reason": "Nothing was sent."}'),
        *((404, "operator", f"/proposals/{n}/decline", '{"reason": "x"}') for n in (1, -1, 10**30, "x")),
        (404, "operator", f"/proposals/{fact}/override", '{"reason": "x"}'),
    ]
    for status, role, path, body in cases:
        reply = await hot.call(role, "POST", path, content=body)
        assert reply.status_code == status, (path, body[:60], reply.text)
        assert reply.json()["detail"].endswith(".")
        assert PASSWORD not in reply.text
    assert hot.station.head == head


async def test_a_body_without_a_length_is_cut_off_at_the_limit(hot):
    async def chunks():
        for _ in range(MAX_BODY_BYTES // 50_000 + 1):
            yield b" " * 50_000

    assert await hot.status("advisor", "POST", "/proposals", content=chunks()) == 413


async def test_any_json_object_is_a_fact_and_a_bad_one_fails_at_t0(hot):
    good = json.dumps(HALVE_STEAM)
    bodies = [
        "{}",
        good.replace("20", "NaN"),
        good.replace("20", "1e999"),
        good.replace("20", "9" * 5000),
        good.replace("20", '20, "FV103": 25'),
        good.replace("adjust_steam", "\\ud800"),
        json.dumps({**HALVE_STEAM, "horizon": "1min"}),
        json.dumps({**HALVE_STEAM, "id": ["a"], "action": {"b": None}}),
    ]
    for body in bodies:
        fact = (await hot.call("advisor", "POST", "/proposals", content=body)).json()["fact"]
        assert (await hot.operator.proposal(fact)).first_failed_tier == "T0", body[:200]
        assert (await hot.advisor.context()).tried[0].fact == fact
    assert len(await hot.operator.facts(kinds=["proposed"])) == len(bodies)
    as_windows_saves_it = await hot.call("advisor", "POST", "/proposals", content=good.encode("utf-8-sig"))
    assert (await hot.operator.proposal(as_windows_saves_it.json()["fact"])).outcome == "eligible"


async def test_a_read_only_station_judges_as_ever_and_refuses_to_execute(tmp_path):
    async with overheating_tank(tmp_path, allow_writes=False) as hot:
        fact = await hot.advisor.propose(HALVE_STEAM)
        assert (await hot.operator.proposal(fact)).outcome == "eligible"
        assert (
            await hot.status("operator", "POST", f"/proposals/{fact}/execute", json={"reason": "Go."}) == 409
        )


async def test_a_procedure_is_signed_only_at_the_step_that_was_on_screen(tmp_path):
    async with overheating_reactor(tmp_path) as hot:
        action = (await hot.advisor.context()).actions["emergency_cooling"]
        grounds = {"hazard": "overheating", "cause": "cooling_loss", "evidence": action.evidence}
        procedure = {"decision": "run_procedure", "procedure": "emergency_cooling", "reason": "No cooling."}
        path = f"/proposals/{await hot.advisor.propose({**procedure, **grounds})}/approve"
        signed = {"reason": "Agreed.", "password": PASSWORD}
        assert await hot.status("supervisor", "POST", path, json={**signed, "step": 2}) == 409
        assert await hot.status("supervisor", "POST", path, json={**signed, "step": 1}) == 200


async def test_the_published_schemas_accept_the_examples_and_real_replies(hot):
    decision = jsonschema.Draft202012Validator(await hot.advisor.schema())
    examples = [json.loads(line) for line in (DATA / "proposals.jsonl").read_text().splitlines()]
    assert [each["id"] for each in examples if not decision.is_valid(each)] == ["short-horizon"]

    api = (await hot.call("operator", "GET", "/openapi.json")).json()
    fact = await hot.advisor.propose(HALVE_STEAM)

    def validate(value, part):
        jsonschema.validate(
            value, {**part["content"]["application/json"]["schema"], "components": api["components"]}
        )

    validate(HALVE_STEAM, api["paths"]["/v1/proposals"]["post"]["requestBody"])
    for path in ("/proposals/{fact}", "/context", "/overview"):
        reply = await hot.call("advisor", "GET", path.format(fact=fact))
        validate(reply.json(), api["paths"][f"/v1{path}"]["get"]["responses"]["200"])
