"""A simulated plant that the gate watches, in lockstep and without a station."""

from functools import cache

from console.engineering.direct_adapter import DirectAdapter
from console.judging.evaluator import Judge
from console.judging.snapshot_builder import SnapshotBuilder
from profiles.loading import find_profile, load_profile
from profiles.schema.simulation import Story
from profiles.stories import bundled_story, load_story
from simulators.plant.stories import plant_for, run_to_opening
from simulators.twin.model import Model


@cache
def model_of(name):
    return Model(load_profile(name))


class Scene:
    """The gate connects at the story's first screen, or to a calm plant."""

    def __init__(self, name, seed=0, *, calm=False):
        model = model_of(name)
        self.profile = model.profile
        self.story = Story() if calm else load_story(bundled_story(find_profile(name)), self.profile)
        self.plant = plant_for(model, self.story, seed)
        run_to_opening(self.plant, self.story)
        self.builder, self._judge = SnapshotBuilder(self.profile, model), Judge(self.profile, model)
        self._adapter = DirectAdapter(self.plant)
        self.builder.feed(self._adapter.scan())

    def run(self, seconds):
        scan_s = self.profile.connection.scan
        for _ in range(round(seconds / scan_s)):
            self.plant.advance(scan_s)
            self.builder.feed(self._adapter.scan())

    def verdict(self, action, why, **values):
        """`why` is a target or "hazard/cause". The values are the typical ones, unless given."""
        declared = self.profile.actions[action]
        hazard, _, cause = why.partition("/")
        record = {
            "decision": "act",
            "action": action,
            "set": declared.typical | values,
            "evidence": list(declared.evidence),
            "reason": "A test.",
            **({"hazard": hazard, "cause": cause} if cause else {"objective": why}),
        }
        evaluator = self._judge.evaluator_for(self.builder.snapshot(self.plant.now_s))
        return evaluator.verdict(self._judge.read(record, action))

    def codes(self, action, why, **values):
        return {str(finding.code) for finding in self.verdict(action, why, **values).failed}
