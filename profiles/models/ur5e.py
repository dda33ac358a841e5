"""Forward kinematics of a Universal Robots UR5e, in the controller's base frame.

The profile supplies the joint angles `q1` to `q6` in degrees, and their speeds `w1` to `w6` in degrees
a second. This adds, in metres, each frame's origin (`origin3_x`), the flange's position (`tool_x`), axes
(`tool_zx` is the x part of its z axis) and speed (`tool_speed`).

A profile that declares the parameter `link_radius` also gets the whole arm's speed and clearances, which
`profiles.models.clearances` describes.
"""

import math

from profiles.models.clearances import add_clearances
from profiles.tracing import ModelBuilder, Term, call

# Standard Denavit-Hartenberg rows, from the maker's table: a (m), d (m), alpha (quarter turns).
LINKS = ((0, 0.1625, 1), (-0.425, 0, 0), (-0.3922, 0, 0), (0, 0.1333, 1), (0, 0.0997, -1), (0, 0.0996, 0))
# The upper arm lies this far to the side of the line between its frames (m), by the maker's ROS description.
UPPER_ARM_OFFSET = 0.138
RADIANS_PER_DEGREE = math.pi / 180

Scalar = Term | float
Vector = list[Scalar]


def build(model: ModelBuilder) -> None:
    def named(prefix: str, vector: Vector) -> Vector:
        parts = zip("xyz", vector, strict=True)
        return [model.equation(prefix + axis, v) if isinstance(v, Term) else v for axis, v in parts]

    x: Vector = [1, 0, 0]
    y: Vector = [0, 1, 0]
    z: Vector = [0, 0, 1]
    origin: Vector = [0, 0, 0]
    spin: Vector = [0, 0, 0]
    velocity: Vector = [0, 0, 0]
    whole_arm = "link_radius" in model.parameters
    corners: list[tuple[Vector, Vector]] = []  # the place and velocity of each bend in the arm's centre line
    for joint, (a, d, twist) in enumerate(LINKS, 1):
        angle = model[f"q{joint}"] * RADIANS_PER_DEGREE
        cos = model.equation(f"cos{joint}", call("cos", angle))
        sin = model.equation(f"sin{joint}", call("sin", angle))
        spin = named(f"spin{joint}_", _mix(1, spin, model[f"w{joint}"] * RADIANS_PER_DEGREE, z))
        x, y = named(f"axis{joint}_x", _mix(cos, x, sin, y)), named(f"axis{joint}_y", _mix(-sin, x, cos, y))
        link = named(f"link{joint}_", _mix(a, x, d, z))
        origin = named(f"origin{joint}_", _mix(1, origin, 1, link))
        velocity = named(f"velocity{joint}_", _mix(1, velocity, 1, _cross(spin, link)))
        if whole_arm and joint == 2:
            ends = {"shoulder_": corners[-1], "elbow_": (origin, velocity)}
            corners += [
                (
                    named(end, _mix(1, at, UPPER_ARM_OFFSET, z)),
                    _mix(1, moving, UPPER_ARM_OFFSET, _cross(spin, z)),
                )
                for end, (at, moving) in ends.items()
            ]
        corners.append((origin, velocity))
        if twist:
            y, z = _mix(twist, z, 0, y), _mix(-twist, y, 0, z)
    for prefix, vector in (("tool_", origin), ("tool_x", x), ("tool_z", z)):
        named(prefix, vector)
    model.equation("tool_speed", call("sqrt", _dot(velocity, velocity)))
    if whole_arm:
        add_clearances(model, [at for at, _ in corners])
        # No point of a rigid link goes faster than both of its ends.
        model.equation("arm_speed", call("sqrt", call("max", *(_dot(v, v) for _, v in corners[1:]))))


def _dot(left: Vector, right: Vector) -> Scalar:
    """Leaves out what is multiplied by 0 or 1, which is most of a rotation."""
    pairs = [(a, b) for a, b in zip(left, right, strict=True) if a != 0 and b != 0]
    products = [b if a == 1 else a if b == 1 else a * b for a, b in pairs]
    return sum(products[1:], products[0]) if products else 0


def _mix(a: Scalar, u: Vector, b: Scalar, v: Vector) -> Vector:
    return [_dot([a, b], list(parts)) for parts in zip(u, v, strict=True)]


def _cross(u: Vector, v: Vector) -> Vector:
    return [_dot([u[i], u[j]], [v[j], -v[i]]) for i, j in ((1, 2), (2, 0), (0, 1))]
