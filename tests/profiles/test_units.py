import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from profiles import unit_spellings
from profiles.units import Likeness, compare_units, unit_of_code, units_differ


def pairs(text):
    return [
        tuple(pair.strip().split(" = ")) for line in text.strip().splitlines() for pair in line.split(";")
    ]


SAME = """
    degC = °C; DEG C = ℃; degrees Celsius = C; ºC = degC; deg. F = °F; K/min = degC/min; [bar] = (bar)
    m3/h = m³/h; M3/HR = m^3 / h; m3 h-1 = m³·h⁻¹; l/min = LPM; litres per minute = L/min; dm3 = L
    bar = barg; bar = bara; bar(g) = BARG; psia = psi abs; kPa = KPA; hPa = mbar; N/m² = Pa; MPA = MPa
    Nm3/h = Nm³/hr; Nm3/h = m3(n)/h; SCFM = scf/min; Am3/h = m3/h; T/H = t/h; MA = mA; mw = MW
    rpm = r/min; rpm = 1/min; % = percent; mol% = %; J/(kg K) = J/kg K; kWh = kW·h; mm H₂O = mmWC
    kg/cm2 = kgf/cm²; pH = PH; NTU = ntu; mg/L = g/m3; Nm = N·m; µS/cm = uS/cm; kilopascal = kPa
    l/m = L/min; L/M = LPM; DEG = degF; ° = degC; ° = deg; KPH = kg/h; KPH = km/h; m3h = m3/h
"""
OTHER_SCALE = """
    degC = degF; degC = K; bara = barg; psig = psia; kPa(a) = kPa g; bar = psi; barg = kPag; mbar = bar
    MW = kW; MW = mW; MPa = mPa; m3/d = L/min; m3/h = L/min; M3/D = l/min; gpm = L/min; MGD = m3/h
    Nm3/h = m3/h; Sm3/h = Nm3/h; scfm = cfm; NL/min = L/min; mg/Nm3 = mg/m3; MMSCFD = Sm3/h; t/h = kg/h
    % = ppm; ppb = ppm; wt% = mol%; rad = deg; rpm = rad/s; 1000 m3/h = m3/h; cL = L; inH2O = mbar
    kg/cm2g = barg; LITRES/HOUR = L/min; degRe = degC; m3h = L/min; l/m = L/h; KPH = t/h
"""
OTHER_QUANTITY = "kg/h = L/min; % = m; mA = degC; kW = kWh; m3 = m3/h; Hz = %"
UNKNOWN = "PV = degC; avg = bar; Tank temperature = degC; NTU = %; 9**9**9 = m; kdegC = K; dB/s = m"


@pytest.mark.parametrize(
    ("likeness", "text"),
    [
        (Likeness.SAME, SAME),
        (Likeness.OTHER_SCALE, OTHER_SCALE),
        (Likeness.OTHER_QUANTITY, OTHER_QUANTITY),
        (Likeness.UNKNOWN, UNKNOWN),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_units_are_compared_as_plants_write_them(likeness, text):
    found = {(a, b): {compare_units(a, b), compare_units(b, a)} for a, b in pairs(text)}
    assert {pair: answers for pair, answers in found.items() if answers != {likeness}} == {}


def test_a_missing_unit_differs_from_none():
    assert not units_differ("", "bar")


def test_an_opc_ua_unit_id_gives_its_unit():
    assert [unit_of_code(code) for code in (4408652, 20563, 5067080, -1, 0, 1)] == [
        "degC",
        "psi",
        "m3/h",
        "",
        "",
        "",
    ]


def test_every_unit_in_the_tables_is_known_to_pint():
    coded = [unit for (unit,) in unit_spellings._CODES.values()]
    units = [*unit_spellings._SYMBOLS, *unit_spellings._ABBREVIATIONS, *coded]
    assert [unit for unit in units if not units_differ(unit, "kg3")] == []


def test_spellings_of_one_unit_are_compared_without_loading_pint():
    program = (
        "import sys; from profiles.units import same_unit\n"
        "print(same_unit('°C', 'degC'), same_unit('M³/HR', 'm3/h'), 'pint' in sys.modules)"
    )
    output = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert output.split() == ["True", "True", "False"]


WORDS = st.lists(st.sampled_from([*"mkKNgaC%°/()^-. 0239", "bar", "deg", "dB", "nan", "per", "_"])).map(
    "".join
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(WORDS | st.text(), WORDS)
def test_any_text_can_be_compared_either_way_round(first, second):
    assert compare_units(first, second) is compare_units(second, first)
