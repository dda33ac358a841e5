"""Fixed views of the worked example's tank, for screens that must look the same on every run."""

import math

from console.records.codes import Code
from console.records.forecasts import Band, Forecast, Gauge, PlanView, Series
from console.records.verdicts import Consequence, Excursion, Finding, Harm, LimitOutlook
from console.records.views import (
    Actor,
    ActuatorBounds,
    AlternativeView,
    Capabilities,
    Capability,
    FactView,
    HazardView,
    InstrumentView,
    Overview,
    Presence,
    ProposalView,
    ReceiptView,
    SignatureView,
    TagHistory,
)

NOW_S = 3600.0
OPERATOR = Actor(name="operator", role="operator")
SUPERVISOR = Actor(name="supervisor", role="supervisor")
ADVISOR = Actor(name="advisor", role="advisor", synthetic=True)
TIMES_S = [60.0 * minute for minute in range(61)]


def tag(name, description, value, unit, **more):
    fields = {"shown": f"{value} {unit}", "age_s": 0.2, "problem": None, "range": (0, 150), **more}
    return InstrumentView(name=name, description=description, value=value, unit=unit, **fields)


STALE = Finding.of(
    Code.INSTRUMENT_STALE, "FI102", "FI102 (Feed flow) was last current 90 s ago; the limit is 10 s."
)
UNSIGNED = Finding.of(
    Code.APPROVAL_REQUIRED, "open_quench", "Only a supervisor may approve moving HV105 (Quench valve)."
)
BREACH = Finding.of(
    Code.ENVELOPE_BREACHED,
    "tank_temperature",
    "tank_temperature goes above its 90 degC limit in 13 min, by up to 8.4 degC (256 of 256 runs).",
)
FLOW = tag("FI102", "Feed flow", 25.0, "L/min", normal=(45, 55), blocks=("adjust_steam",))
STALE_FLOW = FLOW.model_copy(
    update={"problem": STALE.code, "message": STALE.message, "age_s": 90.0, "problem_for_s": 80.0}
)
TAGS = [
    tag("TI101", "Tank temperature", 74.2, "degC", normal=(57, 63), blocks=("adjust_steam", "open_quench")),
    FLOW,
    tag("LI106", "Quench water tank level", 80.0, "%", range=(0, 100)),
    tag("FV103", "Steam valve", 40.0, "%", range=(0, 100), kind="actuator"),
    tag("HV105", "Quench valve", 0.0, "%", range=(0, 100), kind="actuator"),
]
HAZARD = HazardView(
    name="overheating",
    active=True,
    causes={"feed_loss": True, "steam_valve_passing": False},
    fallback="Shut the steam block valve by hand (SOP-12, step 9).",
)
GAUGE = Gauge(name="tank_temperature", kind="limit", unit="degC", value=74.2, min=None, max=90, inside=True)


def consequence(worst):
    def run(peak):
        out = peak > 90
        return Excursion(
            worst=peak, worst_at_s=3600, typical=peak, outside=256 * out, first_out_s=780 * out or None
        )

    outlook = LimitOutlook(
        limit="tank_temperature",
        kind="max",
        bound=90,
        unit="degC",
        horizon_s=3600,
        with_action=run(worst),
        no_action=run(103.0),
        failing=256 * (worst > 90),
        status="breached" if worst > 90 else "inside",
    )
    return Consequence(horizon_s=3600, members=256, limits=(outlook,))


def proposal(fact, title, *failed, **more):
    record = {"cause": "feed_loss", "reason": "The feed has halved, so the tank gets too much steam."}
    fields = {
        "outcome": "blocked" if failed else "eligible",
        "state": "open",
        "author": ADVISOR,
        "decision": "act",
        "record": record,
        "verbs": ("escalate", "decline"),
        "seen_by": ("operator",),
        "verdict_age_s": 1.0,
        "age_s": 20.0,
        "expires_in_s": 580.0,
        "first_failed_tier": failed[0].tier if failed else None,
    }
    return ProposalView(proposal=f"p{fact}", fact=fact, title=title, failed=failed, **fields | more)


def fact(number, kind, summary, about=None, author="plantgate", **data):
    wall_time = f"2100-01-01T03:00:{number % 60:02}+00:00"
    return FactView(
        fact=number,
        kind=kind,
        summary=summary,
        proposal=about,
        author=author,
        wall_time=wall_time,
        plant_s=NOW_S,
        data=data,
    )


QUENCH, TRIM = "open_quench: HV105 0 → 50 %", "adjust_steam: FV103 40 → 38 %"
BLOCKED = proposal(4, QUENCH, STALE, UNSIGNED, not_evaluated=("T4",))
NEEDS_APPROVAL = proposal(
    4,
    QUENCH,
    UNSIGNED,
    outcome="needs_approval",
    consequence=consequence(74.5),
    alternatives=(AlternativeView(action="adjust_steam", set={"FV103": 38}, why_not="Too weak."),),
)
ESCALATED = NEEDS_APPROVAL.model_copy(
    update={"state": "escalated", "last_safe_moment_s": 425.0, "verbs": ("approve", "refuse")}
)
TOO_WEAK = proposal(7, TRIM, BREACH, consequence=consequence(98.4))
APPROVED = proposal(
    4,
    QUENCH,
    state="approved",
    consequence=consequence(74.5),
    score=0.8,
    rank=1,
    verbs=("execute", "decline"),
    signature=SignatureView(
        name="supervisor", reason="The batch can be reworked.", fact=12, expires_in_s=290
    ),
)
EFFECTIVE = proposal(4, QUENCH, state="confirmed", effect="met", verbs=())
FACTS = [
    fact(3, "hazard_changed", "Hazard overheating is active.", hazard="overheating", now="active"),
    fact(4, "proposed", f"#4 {QUENCH} – proposed by advisor.", 4, "advisor"),
    fact(11, "escalated", f"#4 {QUENCH} – escalated by operator (T3): The tank is heating.", 4, "operator"),
    fact(
        12, "approved", f"#4 {QUENCH} – approved by supervisor: The batch can be reworked.", 4, "supervisor"
    ),
    fact(14, "intent", f"#4 {QUENCH} – operator commanded it: Confirmed at the console.", 4, "operator"),
    fact(15, "sent", f"#4 {QUENCH} – sent HV105 50 %. The controller took it.", 4),
    fact(16, "confirmed", f"#4 {QUENCH} – confirmed. HV105 read back 50 % twice.", 4),
    fact(19, "effect", f"#4 {QUENCH} – effective. TI101 < 70 has held.", 4),
]
RECEIPT = ReceiptView(
    proposal=7,
    fact=9,
    plant_s=NOW_S,
    considered="adjust_steam: FV103 40 → 60 %",
    how="blocked",
    kind="risk",
    why_not=BREACH.message,
    prevented_harm=Harm(limit="tank_temperature", by=38.2, unit="degC"),
    look_again="When it passes T4.",
)
CAPABILITIES = Capabilities(
    actions=(
        Capability(
            name="adjust_steam",
            description="Move the steam valve",
            evidence=("TI101", "FI102"),
            actuators=(ActuatorBounds(name="FV103", unit="%", now=40, min=10, max=70),),
            responds_to={"overheating": ("feed_loss",)},
            serves=("product_temperature",),
        ),
    ),
    unavailable=(),
)
PLAN = PlanView(
    unit="m",
    x=(-1, 1),
    y=(-1, 1),
    zones={"keep_out": ((0.4, 0.9), (0.3, 0.8))},
    markers={"person": (-0.8, 0.7)},
    body=[(0, 0), (0.1, -0.3), (0.5, -0.5)],
    no_action=[(0.5, -0.5)] * 2,
    with_action=[(0.7 * math.cos(a / 10), 0.7 * math.sin(a / 10)) for a in range(-8, 18)],
)


def band(end):
    middle = [end + (74.2 - end) * math.exp(-t / 1000) for t in TIMES_S]
    spread = [0.2 + 2.5 * (1 - math.exp(-t / 1000)) for t in TIMES_S]
    low, high = ([m + side * s for m, s in zip(middle, spread, strict=True)] for side in (-1, 1))
    return Band(low=low, middle=middle, high=high)


def forecast(settles_at=None, plan_view=None):
    moved = settles_at and band(settles_at)
    series = [
        Series(
            name="tank_temperature", kind="limit", unit="degC", max=90, no_action=band(101), with_action=moved
        ),
        Series(name="TI101", kind="instrument", unit="degC", no_action=band(101)),
    ]
    return Forecast(at_s=NOW_S, times_s=TIMES_S, series=series, plan_view=plan_view)


def history(name):
    times_s = [NOW_S - ago for ago in range(900, -1, -5)]
    values = [None if 3100 < t < 3150 else 60 + max(t - 3200, 0) * 0.0355 for t in times_s]
    return TagHistory(name=name, times_s=times_s, values=values, moves=[(3300.0, "FV103 45 → 40 %")])


def overview(*proposals, upset=True, **more):
    fields = {
        "plant": "heated-tank",
        "you": OPERATOR,
        "head": 19,
        "wall_time": "2100-01-01T03:10:00+00:00",
        "synthetic": True,
        "allow_writes": True,
        "tags": len(TAGS),
        "hazards": (HAZARD,) if upset else (),
        "gauges": (GAUGE.model_copy(update={"leaves_in_s": 720.0}) if upset else GAUGE,),
        "present": (Presence(name="advisor", role="advisor"),),
    }
    return Overview(profile_version="1.0.0", now_s=NOW_S, proposals=proposals, **fields | more)


def with_stale_flow(*proposals):
    hazard = HAZARD.model_copy(update={"causes": {"feed_loss": None}, "nothing_eligible": True})
    return overview(*proposals, distrusted=(STALE_FLOW,), distrusted_count=1, hazards=(hazard,))
