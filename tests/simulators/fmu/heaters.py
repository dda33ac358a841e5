"""Compiles heater.c into FMUs, and gives its tag list and its true response."""

import functools
import math
import re
import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path

import fmpy
import pytest

from console.engineering.identify.tag_list import TagList

TAGS = """
format = 1
name = "Heater"
version = "1"

[connection]
security = "none"
scan = "5s"

[consequence]
horizon = "5min"

[instruments.TI1]
fmu = "T"
unit = "degC"
range = [0, 150]
noise = 0.1
max_age = "20s"

[actuators.steam]
unit = "%"
range = [0, 100]

[envelope.temperature]
of = "TI1"
unit = "degC"
min = 40
max = 80

[targets.warm]
of = "TI1"
unit = "degC"
value = 60
tolerance = 2
responses = ["move"]

[actions.move]
actuators = ["steam"]
authority = "operator"
reversible = true
"""
VARIABLES = [
    ("steam", "input", 'start="50"'),
    ("feed", "input", 'start="293.15" unit="K"'),
    ("boost", "input", 'start="false"'),
    ("T", "output", 'unit="K"'),
    ("is_hot", "output", ""),
    ("rate", "local", 'derivative="4"'),
]


def settles_at(steam):
    return 20 + 40 * (steam / 50) ** 1.3


def after(seconds, steam, start=60.0):
    return settles_at(steam) + (start - settles_at(steam)) * math.exp(-seconds / 40)


def tag_list(folder, text=TAGS):
    (path := folder / "heater.toml").write_text(text)
    return TagList.read(path)


@functools.cache
def binary(misbehave):
    if not (compiler := shutil.which("cc")):
        pytest.skip("There is no C compiler.")
    with tempfile.TemporaryDirectory() as folder:
        source, unused, built = (
            Path(__file__).with_name("heater.c"),
            Path(folder, "unused.c"),
            Path(folder, "heater"),
        )
        # FMPy wants every function of the standard to exist.
        headers = "".join(
            path.read_text() for path in Path(fmpy.__file__).parent.glob("c-code/fmi[23]Functions.h")
        )
        names = set(re.findall(r"#define (fmi[23]\w+) +fmi[23]FullName", headers))
        unused.write_text("".join(f"__attribute__((weak)) int {name}() {{ return 3; }}\n" for name in names))
        flags = ["-shared", "-fPIC", f"-DMISBEHAVE={misbehave}"]
        subprocess.run([compiler, *flags, source, unused, "-o", built, "-lm"], check=True)
        return built.read_bytes()


def description(version, kind, fixed_step):
    entries = []
    for reference, (name, causality, more) in enumerate(VARIABLES):
        is_flag = name in ("boost", "is_hot")
        common = (
            f'name="{name}" valueReference="{reference}" causality="{causality}"'
            + ' variability="discrete"' * is_flag
        )
        if version == 2:
            entries.append(
                f"<ScalarVariable {common}><{'Boolean' if is_flag else 'Real'} {more}/></ScalarVariable>"
            )
        else:
            entries.append(f"<{'Boolean' if is_flag else 'Float64'} {common} {more}/>")
    structure = {
        2: '<Derivatives><Unknown index="6"/></Derivatives>',
        3: '<ContinuousStateDerivative valueReference="5"/><EventIndicator valueReference="3"/>',
    }[version]
    varies = f'canHandleVariableCommunicationStepSize="{str(not fixed_step).lower()}"' * (
        kind == "CoSimulation"
    )
    return (
        f'<fmiModelDescription fmiVersion="{version}.0" modelName="heater" guid="1" instantiationToken="1"'
        f' numberOfEventIndicators="1"><{kind} modelIdentifier="heater" {varies}/>'
        f'<DefaultExperiment stepSize="0.01"/>'
        f"<ModelVariables>{''.join(entries)}</ModelVariables><ModelStructure>{structure}</ModelStructure>"
        "</fmiModelDescription>"
    )


def heater(folder, version=2, kind="CoSimulation", *, misbehave="", platform=None, fixed_step=False, more=()):
    platform = platform or (fmpy.platform if version == 2 else fmpy.platform_tuple)
    with zipfile.ZipFile(path := folder / "heater.fmu", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("modelDescription.xml", description(version, kind, fixed_step))
        archive.writestr(f"binaries/{platform}/heater{fmpy.sharedLibraryExtension}", binary(misbehave))
        for name, content in more:
            archive.writestr(name, content)
    return path
