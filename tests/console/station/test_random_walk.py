"""People, faults, time and restarts in a seeded random order. Whatever happens, the invariants hold."""

import random
from typing import get_args

import pytest

from console.journal import checkpoint
from console.records.refusals import Refusal
from console.records.views import Verb
from tests.console.station.invariants import check_journal
from tests.console.station.rig import ADVISOR, OPERATOR, RELIEF, SUPERVISOR, example

STEPS = 250
FAULTS = [("stale", "FI102"), ("bad", "LI106"), ("no_answer", "FV103"), ("no_answer", "HV105")]
FAULTS += [("link_lost", None), ("controller_stopped", None)]
SHORT_TIMES = ('valid_for = "5min"', 'valid_for = "15s"\n[proposals]\nlifetime = "1min"')
MAKES = {
    "execute": {"intent", "execution_stopped"},
    "withdraw": {"withdrawn"},
    "clear": {"cleared"},
    **{verb: {f"{verb}d"} for verb in ("escalate", "approve", "refuse", "decline", "settle")},
}


class Walk:
    def __init__(self, rig, seed):
        self.rig, self.random, self.proposals = rig, random.Random(seed), []

    async def propose(self):
        name, actuator, values = self.random.choice(
            [("halve-steam", "FV103", (0, 24, 25, 26, 39)), ("quench", "HV105", (20, 25, 30))]
        )
        record = example(name, set={actuator: self.random.choice(values)})
        self.proposals.append(await self.rig.propose(record, self.random.choice([ADVISOR, OPERATOR])))

    async def act(self):
        """Mostly a step that is on offer, and sometimes any step at all."""
        rig, actor = self.rig, self.random.choice([ADVISOR, OPERATOR, RELIEF, SUPERVISOR, SUPERVISOR])
        fact = self.random.choice(
            self.random.choice([await rig.listed(), self.proposals[-3:]]) or self.proposals
        )
        offered = (await rig.view(fact, actor)).verbs
        forward = [verb for verb in offered if verb in ("approve", "execute", "settle", "clear")]
        verb = self.random.choice(forward if forward and self.random.random() < 0.9 else get_args(Verb))
        head = rig.station.head
        try:
            made = (await rig.station.fact(OPERATOR, await rig.do(verb, fact, actor))).fact
        except Refusal:
            assert await rig.station.facts(OPERATOR, after=head, author=actor.name) == []
        else:
            assert (made.author, made.proposal) == (actor.name, fact)
            assert made.kind in MAKES[verb]

    async def wait(self):
        await self.rig.run(self.random.choice([1, 2, 5]))

    async def upset(self):
        self.rig.fault(*self.random.choice(FAULTS), lasts="6s")

    async def move_by_hand(self):
        if self.rig.plant.link_is_up:
            self.rig.plant.write(*self.random.choice([("FV103", 25), ("FV103", 40), ("HV105", 0)]))

    async def restart(self):
        """The fold from a checkpoint, or from nothing, gives what was there before."""
        rig = self.rig
        await rig.station.step()
        before, head = await self.states(), rig.station.head
        await rig.station.close()
        if self.random.random() < 0.5:
            (rig.data / checkpoint.FILE_NAME).unlink()
        await rig.open()
        touched = {fact.proposal for fact in await rig.station.facts(OPERATOR, after=head)}
        after = await self.states()
        assert all(after[fact] == before[fact] for fact in before.keys() - touched)

    async def states(self):
        views = [await self.rig.view(fact) for fact in self.proposals[-10:]]
        return {v.fact: (v.state, v.effect, v.repeat_of, v.repeats, v.signature) for v in views}

    async def check_claims(self):
        for view in (await self.rig.station.overview(OPERATOR)).proposals:
            assert (view.score is not None) == (view.outcome == "eligible")
            assert view.state != "approved" or view.outcome == "eligible"
            assert (view.effect is not None) == (view.state in ("confirmed", "done_outside"))
            assert view.seen_by == ()


@pytest.mark.parametrize("seed", range(4))
async def test_no_order_of_events_breaks_an_invariant(make_rig, seed):
    walk = Walk(await make_rig(SHORT_TIMES, hot=True, seed=seed), seed)
    moves = {
        walk.propose: 6,
        walk.act: 14,
        walk.wait: 6,
        walk.upset: 1,
        walk.move_by_hand: 1,
        walk.restart: 0.5,
    }
    await walk.propose()
    for move in walk.random.choices(list(moves), list(moves.values()), k=STEPS):
        await move()
        await walk.check_claims()
    check_journal(walk.rig.data, walk.rig.sent)
    assert walk.rig.sent
