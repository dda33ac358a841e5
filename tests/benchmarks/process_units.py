"""The kinds of process unit that random plants are made of.

Each adds itself to a `Builder`. It is given how far the unit before it is from calm, where 1 is at that
unit's limit, and gives the same of itself.
"""


def oven(b, upstream):
    """A lag, perhaps behind a heating element or a delay, and perhaps with a load that we only watch."""
    heat, ambient = b.actuator("heat", 30), b.disturbance("ambient", 20, 4)
    power = b.delayed(heat, 0.3)
    if b.maybe("second lag", 0.4):
        power = b.state("element", 30, 10, f"({power} - X) / {b.time(0.01, 0.04)}")
    load = f" - 0.3 * ({b.watched('load', 40, 100)} - 40)" if b.maybe("watched load", 0.3) else ""
    tau = b.parameter("tau", b.time(0.04, 0.13), 0.08)
    rate = f"({ambient} + {b.gain('gain', 1)} * {power}{load} + 3 * {upstream} - X) / {tau}"
    temperature = b.state("T", 50, 10, rate, wanders=1.0)
    b.instrument("TI", temperature, 150, 0.1)
    if b.maybe("measured disturbance", 0.5):
        b.instrument("AMBIENT", ambient, 60, 0.1)
    return b.limit(temperature, 50, b.between(18, 24), [b.action(heat)], forces={heat: 0})


def bath(b, upstream):
    """A PI loop on its own thermometer."""
    setpoint, ambient = b.actuator("setpoint", 50, (20, 100), stroke=0.1), b.disturbance("ambient", 20, 6)
    tau = b.time(0.05, 0.12)
    power = b.add(
        "model.equations", "power", f"clip({b.prefix}_reset + 3 * ({setpoint} - {b.prefix}_T), 0, 100)"
    )
    rate = f"({ambient} + {b.gain('gain', 1)} * {power} + 4 * {upstream} - X) / {b.parameter('tau', tau)}"
    temperature = b.state("T", 50, 10, rate, wanders=1.0)
    b.state("reset", 30, 15, f"({power} - X) / {tau * b.between(0.6, 1):.3g}")
    b.instrument("TI", temperature, 150, 0.1)
    if b.maybe("measured output", 0.3):
        b.instrument("POWER", power, 110, 0.3)
    return b.limit(temperature, 50, b.between(14, 20), [b.action(setpoint)], forces={setpoint: 20})


def tank(b, upstream, metered=None):
    """An integrator."""
    feed = b.actuator("feed", 40, stroke=0, drives=None) if metered else b.actuator("feed", 40)
    outflow = b.watched("outflow", 40, 100) if b.maybe("watched outflow", 0.5) else "40"
    leak, area = b.disturbance("leak", 0, 0.8), b.parameter("area", b.time(0.6, 1.5))
    rate = f"({b.delayed(metered or feed, 0.2)} + {leak} + {upstream} - {outflow}) / {area}"
    level = b.state("level", 50, float(b.random.choice([1, 2, 5, 12])), rate, wanders=0.3)
    if b.maybe("measured disturbance", 0.5):
        b.instrument("FI", f"40 - {leak}", 100, 0.2)
    b.instrument("LI", level, 110, 0.15)
    return b.limit(level, 50, 40, [b.action(feed)], floor=10, may_recover=False)


def metered_tank(b, upstream):
    """The model knows its feed only by a meter, which in truth follows a setpoint that drives nothing."""
    b.followers[f"{b.prefix}_METERED"] = f"{b.prefix}_FEED"
    return tank(b, upstream, b.watched("metered", 40, 100))


def drum(b, upstream):
    """A level under proportional control, which wanders."""
    setpoint, surge = b.actuator("setpoint", 50, stroke=0.1), b.disturbance("surge", 0, 4)
    rate = f"({setpoint} - X + {surge} + 4 * {upstream}) / {b.parameter('tau', b.time(0.02, 0.1))}"
    level = b.state("level", 50, 10, rate, wanders=5.0)
    b.instrument("LI", level, 110, 0.2)
    return b.limit(level, 50, 35, [b.action(setpoint)], floor=15)


def sump(b, upstream, contact=None):
    """A pump that must not run dry. The rule reads its command or its flow."""
    pump, inflow = b.actuator("pump", False, stroke=0.15), b.actuator("inflow", 30)
    drawn = f"{b.parameter('capacity', b.between(10, 30))} * {pump}"
    rate = (
        f"({inflow} + {b.disturbance('seepage', 0, 4)} + 3 * {upstream} - {drawn} - X) / {b.time(0.05, 0.13)}"
    )
    level = b.state("level", 30, 10, rate, wanders=0.5)
    b.instrument("LI", level, 110, 0.2)
    running = contact or f"{b.prefix}_PUMP"
    if not contact and b.maybe("rule on a reading", 0.5):
        running = f"{b.instrument('FI', drawn, 50, 0.1)} > 5"
    b.add("envelope", "dry", {"of": level, "min": 12, "applies_when": running})
    return b.limit(level, 30, 40, [b.action(pump), b.action(inflow)])


def sump_with_contact(b, upstream):
    """The rule reads the motor's contact, which the model does not know."""
    b.followers[f"{b.prefix}_CONTACT"] = f"{b.prefix}_PUMP"
    return sump(b, upstream, b.switch("CONTACT", False))


def doser(b, upstream):
    """A momentary dose into a diluted stream, perhaps through a long pipe."""
    lasts, tau = b.time(0.01, 0.1), b.time(0.01, 0.06)
    shot = b.actuator("shot", False, stroke=0, momentary=True, pulse=b.duration(lasts))
    water = b.actuator("water", 60, (25, 100))
    dose = b.parameter("dose", b.between(2, 6) * max(1, tau / lasts))
    added = (
        f"{b.disturbance('background', 1, 0.2, least=0)} + {dose} * {b.delayed(shot, 0.5)} + 0.2 * {upstream}"
    )
    mixed = b.state("c", 1, 0.5, f"({added} - X * {water} / 60) / {tau}", wanders=0.03)
    outlet = b.add("model.equations", "outlet", b.delayed(mixed, 0.3))
    b.instrument("AI", outlet, 15, 0.02, may_be_slow=True)
    return b.limit(outlet, 1, b.between(2.5, 4), [b.action(shot, reversible=False), b.action(water)])


def header(b, upstream):
    """A supply and a slow vent, which one action moves together."""
    vent, supply = b.actuator("vent", 40, (25, 100), stroke=0.8), b.actuator("supply", 40)
    rate = f"({supply} + {b.disturbance('extra', 0, 2.5)} + 2 * {upstream} - {vent} * X / 6)"
    pressure = b.state("p", 6, 1.5, f"{rate} / {b.parameter('volume', b.time(0.15, 0.6))}", wanders=0.05)
    b.instrument("PI", pressure, 20, 0.015)
    actions = [b.action(vent, supply), b.action(supply)]
    return b.limit(pressure, 6, b.between(2, 3), actions, forces={supply: 0})


def runaway(b, upstream):
    """Past a point it diverges in finite time, and no trip stops it."""
    feed, impurity = b.actuator("feed", 40), b.disturbance("impurity", 0, 5)
    growth = f"{b.parameter('growth', 0.02)} * max(X - 40, 0) ** 2"
    rate = f"({feed} + {impurity} + {upstream} - X + {growth}) / {b.time(0.02, 0.06)}"
    temperature = b.state("T", 40, 5, rate, wanders=0.3)
    b.instrument("TI", temperature, 150, 0.1)
    return b.limit(temperature, 40, b.between(22, 32), [b.action(feed)])


def exotherm(b, upstream):
    """A reaction that runs away without enough cooling."""
    feed, water = b.actuator("feed", 40), b.actuator("water", 50, (20, 100))
    supply, tau = b.disturbance("supply", 1, 0.1, least=0), b.time(0.03, 0.06)
    heat = f"{b.parameter('heat', 0.3)} * {feed} * exp(min(X - 40, 90) / {b.between(35, 50)})"
    rate = f"({heat} + 2 * {upstream} - {supply} * {water} / 50 * (X - 28)) / {tau}"
    temperature = b.state("T", 40, 5, rate, wanders=0.3)
    b.instrument("TI", temperature, 200, 0.1)
    b.instrument("FI", f"{supply} * {water}", 150, 0.3)
    return b.limit(temperature, 40, b.between(15, 25), [b.action(feed), b.action(water)], forces={feed: 0})


def boiler(b, upstream):
    """An inverse response with overshoot."""
    demand, offset = b.actuator("demand", 40), b.disturbance("offset", 0, 3)
    period, damping = (
        b.parameter("period", b.time(0.015, 0.03)),
        b.parameter("damping", b.between(0.3, 0.6), 0.1),
    )
    mass = b.state("mass", 40, 8, f"{b.prefix}_flow / {period}")
    rate = f"({demand} + {offset} + 2 * {upstream} - {mass} - 2 * {damping} * X) / {period}"
    flow = b.state("flow", 0, 3, rate, wanders=0.3)
    level = b.add(
        "model.equations", "level", f"{mass} - {b.parameter('swell', b.between(0.5, 1.5), 0.1)} * {flow}"
    )
    b.instrument("LI", level, 120, 0.2)
    return b.limit(level, 40, 28, [b.action(demand)], floor=12)


def cascade(b, upstream):
    """Two tanks that drain by gravity. The limit is on the one that has no instrument."""
    feed, rain = b.actuator("feed", 50, (10, 100)), b.disturbance("rain", 0, 3)
    first, second = (f"{b.parameter(f'hole{n}', 10, 0.02)} * sqrt(max({b.prefix}_h{n}, 0))" for n in (1, 2))
    upper = b.state(
        "h1", 25, 6, f"({feed} + {rain} + 2 * {upstream} - {first}) / {b.time(0.02, 0.07)}", wanders=0.3
    )
    lower = b.state("h2", 25, 6, f"({b.delayed(first, 0.4)} - {second}) / {b.time(0.02, 0.07)}")
    b.instrument("LI", lower, 130, 0.15)
    return b.limit(upper, 25, b.between(20, 30), [b.action(feed)], forces={feed: 10})


def recycle(b, upstream):
    """Part of the product comes back after a delay that is itself uncertain."""
    feed, impurity = b.actuator("feed", 20), b.disturbance("impurity", 0, 2)
    back = (
        f"{b.parameter('share', 0.5)} * delay(X, {b.parameter('transit', b.time(0.01, 0.04), 0.1, least=0)})"
    )
    level = b.state(
        "c", 40, 8, f"({feed} + {impurity} + {upstream} + {back} - X) / {b.time(0.015, 0.04)}", 0.5
    )
    b.instrument("AI", level, 220, 0.2, may_be_slow=True)
    return b.limit(level, 40, b.between(22, 30), [b.action(feed)], forces={feed: 0})


UNITS = (oven, bath, tank, drum, sump, doser, header)
# What a plant's first unit may be.
FAMILIES = {
    "random": UNITS,
    "unseen": (exotherm, boiler, cascade, recycle),  # for final measurements only, never for tuning
    "runaway": (runaway,),
    "flawed": (metered_tank, sump_with_contact),  # lint objects to these
}
