"""What the safe range, the last safe moment and the best value cost together, on the bundled plants."""

import time

from console.judging.evaluator import Judge
from tests.benchmarks.timing import best_time, print_table, show_time
from tests.profiles.bundled.scenes import Scene, model_of

# The plant, the seconds into its story (None if calm), an action and its purpose.
CASES = (
    ("reactor", None, "adjust_feed", {"objective": "production", "set": {"FIC103": 105}}),
    ("reactor", 60, "open_bypass", {"hazard": "overheating", "cause": "cooling_loss"}),
    ("column", 120, "adjust_purity", {"hazard": "near_flooding", "cause": "over_purifying"}),
    ("robot", None, "move_arm", {"objective": "at_infeed"}),
    ("robot", 2, "set_speed", {"hazard": "too_fast_for_company", "cause": "person_entered"}),
)


def measure(plant, seconds, action, purpose):
    scene = Scene(plant, calm=seconds is None)
    scene.run(seconds or 30)
    judge, snapshot = Judge(scene.profile, model_of(plant)), scene.builder.snapshot(scene.plant.now_s)
    declared = scene.profile.actions[action]
    record = {"decision": "act", "action": action, "set": declared.typical, "reason": "A benchmark."}
    submission = judge.read(record | {"evidence": list(declared.evidence)} | purpose, action)
    wall_s, began = (
        best_time(lambda: judge.evaluator_for(snapshot).explore(submission), at_least=2),
        time.process_time(),
    )
    if not judge.evaluator_for(snapshot).explore(submission).best:
        raise RuntimeError(f"No value of {action} passed.")
    return plant, action, show_time(wall_s), show_time(time.process_time() - began)


def main():
    print_table("Exploring a move", ("Plant", "Action", "Time", "CPU time"), [measure(*c) for c in CASES])


if __name__ == "__main__":
    main()
