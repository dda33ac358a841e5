"""Seeded upsets that need a response, and whether a planner that knows the true plant holds them."""

import random
from collections.abc import Callable
from functools import cache
from itertools import permutations
from typing import NamedTuple

import numpy as np

from console.engineering.campaign.truth.plants import Truth
from profiles.loading import load_profile
from tests.benchmarks.true_plant import FAILURES, Change, Failure, Process

MOST_STEPS = 3  # in a plan of the planner that knows the plant
FOLLOWED = 1.5  # an upset is followed for at least this many times as long as its faults last


class Setup(NamedTuple):
    draw: Callable  # the changes, from a source of chance, the faults' beginning and their end
    instruments: tuple  # those that may fail
    reaction_s: tuple  # a person's time to execute a step; a signature takes as long again
    scan_s: float
    look_s: float  # the advisor looks at each new fact, and otherwise this often
    mended_s: float  # how long the faults last
    lasts_s: float  # by when the plant must be back to normal
    alert_s: float = 0.0  # until then it looks at every scan, where `look_s` would be too late for the onset


def disturbed(**ranges):
    """One or two of these disturbances, each given as its calm value and the range of its new one."""

    def draw(chance, from_s, until_s):
        changes = []
        for name in chance.sample(sorted(ranges), min(chance.choice((1, 2)), len(ranges))):
            calm, *ends = ranges[name]
            over_s = chance.choice((0, 0.1)) * (until_s - from_s)
            changes += [Change(from_s, name, chance.uniform(*ends), over_s), Change(until_s, name, calm)]
        return changes

    return draw


def person_enters(chance, from_s, until_s):
    """While the arm is between jobs. Half of the time they come so near that they stop it, and step back."""
    changes = [
        Change(0.0, "PersonBearing", chance.uniform(-30, 150)),
        Change(from_s, "PersonDistance", chance.uniform(2.7, 3.3), 2.0),
        Change(until_s, "PersonDistance", 5.5, 2.0),
    ]
    if chance.random() < 0.5:
        changes += [Change(from_s + 2, "PersonDistance", 1.2, 1.0), changes[1]._replace(at_s=from_s + 4)]
    job_s = from_s + chance.uniform(12, 25)
    return [*changes, Change(job_s, "Base", chance.uniform(-170, -100)), Change(job_s + 20, "Base", 0.0)]


SETUPS = {
    "reactor": Setup(
        disturbed(supply=(1, 0.1, 0.35), preheat_error=(0, 10, 25), fouling=(0, 0.2, 0.45)),
        ("TI101", "TI104", "FI102", "ZI102", "TI106", "FI103", "TI107"),
        *((20, 60), 5, 15, 900, 3600),
    ),
    "column": Setup(
        disturbed(steam=(10, 4.5, 6.2), feed_error=(0, 0.25, 0.45)),
        ("TI210", "FI200", "PI203", "PDI204", "TI230", "FI202"),
        *((30, 90), 15, 60, 900, 7200, 300),
    ),
    "robot": Setup(
        person_enters,
        ("PersonDistance", "PersonBearing", "BasePosition", "ElbowPosition", "ToolForce"),
        *((2, 5), 0.25, 2, 60, 180),
    ),
}


class Upset(NamedTuple):
    setup: Setup
    process: Process  # before anything has happened
    changes: list
    failures: list
    reaction_s: float
    from_s: float

    @property
    def followed_s(self):
        return self.from_s + FOLLOWED * self.setup.mended_s

    def __str__(self):
        faults = (f"{c.name} {c.value:.3g}" for c in self.changes if 0 < c.at_s < self.from_s + 3)
        return ", ".join([*faults, *(f"{f.instrument} {f.kind}" for f in self.failures)])


@cache
def truth_of(name):
    return Truth(load_profile(name))


def upset(name, seed):
    """Odd seeds have a failed instrument too. It freezes only if the profile says how to tell that."""
    setup, chance, truth = SETUPS[name], random.Random(f"{name} {seed}"), truth_of(name)
    from_s = 12 * setup.scan_s
    until_s = from_s + setup.mended_s
    tag = chance.choice(setup.instruments)
    kind = chance.choice(FAILURES if truth.profile.instruments[tag].frozen_after else FAILURES[:2])
    failures, reaction_s = (
        [Failure(tag, kind, from_s, until_s)] * (seed % 2),
        setup.scan_s * round(chance.uniform(*setup.reaction_s) / setup.scan_s),
    )
    while True:
        changes = setup.draw(chance, from_s, until_s)
        drawn = Upset(
            setup, Process(truth, changes, seed, setup.scan_s), changes, failures, reaction_s, from_s
        )
        unaided = followed(drawn, [()])
        if not unaided.is_held[0] or unaided.plants.batch.acting.any():
            return drawn


def followed(drawn, plans):
    """Each plan is proposed at the first scan of the fault, and made as fast as people can."""
    process, profile = drawn.process.copies(len(plans)), drawn.process.truth.profile
    is_signed = [any(needs_signature(profile, *step) for step in plan) for plan in plans]
    for turn in range(MOST_STEPS + 1):
        while process.now_s < drawn.from_s + process.scan_s + (turn + 1) * drawn.reaction_s:
            process.scan()
        steps = [
            dict(plan[turn - wait : turn - wait + 1]) for plan, wait in zip(plans, is_signed, strict=True)
        ]
        for name in {name: None for step in steps for name in step}:
            process.write(name, np.array([step.get(name, np.nan) for step in steps]))
    while process.now_s < drawn.followed_s and process.is_held.any():
        process.scan()
    return process


def needs_signature(profile, name, value):
    """As its response's authority says, and for a safe state that is more than one step away."""
    action = next(action for action in profile.actions.values() if name in action.actuators)
    distance = abs(value - profile.actuators[name].start)
    return action.authority == "supervisor" or distance > 1.001 * (action.max_step or np.inf)


def can_be_held(drawn):
    """By any sequence of a few responses, each a whole or half step either way, or a declared value."""
    profile, moves = drawn.process.truth.profile, {}
    causes = (cause for hazard in profile.hazards.values() for cause in hazard.causes.values())
    for action in (profile.actions[name] for cause in causes for name in cause.responses):
        declared = (action.typical, action.safe_state.set if action.safe_state else {})
        for name in action.actuators:
            tag = profile.actuators[name]
            steps = (tag.start + share * (action.max_step or tag.span) for share in (-1, -0.5, 0.5, 1))
            values = [*(() if tag.choices else steps), *(each[name] for each in declared if name in each)]
            moves |= {(name, value): None for value in np.clip(values, *tag.bounds) if value != tag.start}
    for length in range(1, MOST_STEPS + 1):
        plans = [plan for plan in permutations(moves, length) if len(dict(plan)) == length]
        if plans and followed(drawn, plans).is_held.any():
            return True
    return False
