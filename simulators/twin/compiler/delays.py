"""A dead time as hidden states: a Bessel filter, which delays alike all frequencies that it passes."""

from collections.abc import Sequence

from simulators.twin.compiler.graph import Node

# The filter of order 8 and unit delay, as four sections s² + damping·s + damping·pull, least damped first.
SECTIONS = (
    (5.677967897795185, 8.529815512244104),
    (8.736578434405217, 4.41468631738105),
    (10.409681581273293, 3.259921047559288),
    (11.175772086526306, 2.861298978782038),
)
ORDER = 2 * len(SECTIONS)
# The filter smears an edge, with this variance in units of the delay squared.
SMEAR = 1 / (2 * ORDER - 1)


def delayed(source: Node, time: Node, states: Sequence[Node], *, jumps: bool) -> tuple[Node, list[Node]]:
    """The delayed signal and the rates of its states, each of which equals the source when at rest.

    The smear is taken back out of a continuous source. That would make one that `jumps` overshoot by 4 %.
    """
    is_late = time > 0.0
    speed = 1.0 / is_late.choose(time, 1.0)
    rates: list[Node] = []
    signal = source
    for (damping, pull), lead, output in zip(SECTIONS, states[::2], states[1::2], strict=True):
        rates += [(signal - output) * (pull * speed), (lead - output) * (damping * speed)]
        curvature = damping * pull * (signal - output) - damping**2 * (lead - output)
        signal = output
    if not jumps:
        signal = signal - SMEAR / 2 * curvature
    return is_late.choose(signal, source), rates
