"""The stages of Skogestad's Column A: a light fraction `x` and a holdup `M` on each of 41.

Stage 1 is the reboiler, 21 takes the feed and 41 is a total condenser. The profile supplies the flows
L, V, D, B and F, the feed's `z` and `q`, and the constants `alpha`, `holdup` and `tray_lag`.
"""

from profiles.tracing import ModelBuilder, Term

STAGES = 41
FEED_STAGE = 21

# The design point. Tray hydraulics are linear about it, whatever the present flows.
ALPHA = 1.5
REFLUX = 2.70629
BOILUP = 3.20629
FEED = 1.0
BOTTOMS_FRACTION = 0.01000004
DISTILLATE_FRACTION = 0.98999996
HOLDUP = 0.5

# What is known before any reading: wide enough to connect in the middle of an upset.
# A fraction's spread shrinks towards either pure end.
FRACTION_SD_SHARE = 0.3
HOLDUP_SD = 0.02


def build(model: ModelBuilder) -> None:
    alpha, feed = model["alpha"], model["F"]
    stages = range(1, STAGES + 1)
    x = {i: model[f"x{i}"] for i in stages}
    holdup = {i: model[f"M{i}"] for i in stages}
    y = {i: model.equation(f"y{i}", alpha * x[i] / (1 + (alpha - 1) * x[i])) for i in stages[:-1]}
    top_vapour = model.equation("V_top", model["V"] + (1 - model["q"]) * feed)
    vapour = {i: model["V"] if i < FEED_STAGE else top_vapour for i in stages[:-1]}
    liquid = {STAGES: model["L"]}
    for i in stages[1:-1]:
        design = REFLUX + FEED if i <= FEED_STAGE else REFLUX
        liquid[i] = model.equation(f"L{i}", design + (holdup[i] - model["holdup"]) / model["tray_lag"])

    for i, fraction in enumerate(_design_fractions(), 1):
        entering: list[tuple[Term, Term]] = []
        if i < STAGES:
            entering.append((liquid[i + 1], x[i + 1]))
        if i > 1:
            entering.append((vapour[i - 1], y[i - 1]))
        if i == FEED_STAGE:
            entering.append((feed, model["z"]))
        total = _sum([flow for flow, _ in entering]) - (liquid[i] if i > 1 else model["B"])
        light = _sum([flow * (richness - x[i]) for flow, richness in entering])
        if i < STAGES:
            total, light = total - vapour[i], light - vapour[i] * (y[i] - x[i])
        else:
            total = total - model["D"]
        sd = FRACTION_SD_SHARE * fraction * (1 - fraction)
        model.state(f"x{i}", light / holdup[i], value=fraction, sd=sd, min=0, max=1)
        model.state(f"M{i}", total, value=HOLDUP, sd=HOLDUP_SD, min=0)


def _sum(terms: list[Term]) -> Term:
    return sum(terms[1:], terms[0])


def _design_fractions() -> list[float]:
    """Stage by stage along the operating lines, from each product to the feed."""
    product = FEED / 2
    below, above = [BOTTOMS_FRACTION], [DISTILLATE_FRACTION]
    while len(below) < FEED_STAGE:
        rising = ALPHA * below[-1] / (1 + (ALPHA - 1) * below[-1])
        below.append((BOILUP * rising + product * BOTTOMS_FRACTION) / (REFLUX + FEED))
    while len(above) < STAGES - FEED_STAGE:
        rising = (REFLUX * above[-1] + product * DISTILLATE_FRACTION) / BOILUP
        above.append(rising / (ALPHA - (ALPHA - 1) * rising))
    return below + above[::-1]
