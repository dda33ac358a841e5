"""How plants write units, in the terms of Pint, which knows their sizes."""

import re
import unicodedata
from itertools import product
from typing import NamedTuple

MAX_CHARACTERS = 48
MAX_FACTORS = 6


def _table(text: str) -> dict[str, list[str]]:
    """Entries are `spelling,spelling=meaning|meaning`. A bare symbol means what it does in Pint."""
    entries = (entry.partition("=") for entry in text.split())
    return {word: (meant or word).split("|") for words, _, meant in entries for word in words.split(",")}


# Pint alone would read C as coulombs, and a historian's T/H and PA as teslas per henry and petaamperes.
_SYMBOLS = _table("""
    degC,°C,oC,C,celsius,degreeC,degreesC,gradC=degC degF,°F,oF,F,fahrenheit,degreeF,degreesF=degF
    K,degK,°K=kelvin Pa hPa kPa MPa mPa bar mbar psi atm torr mmHg inHg mmH2O,mmWC,mmWG,mmWS=mm_H2O
    inH2O,inWC,inWG=inch_H2O_4C|inch_H2O_60F mH2O,mWC,mWS=m_H2O
    L,ltr,lt=liter mL hL kL ML gal=gallon|imperial_gallon bbl=oil_barrel cf=cubic_foot
    mg g kg t,te=tonne ton,tons=tonne|short_ton|long_ton lb,lbs,lbm=pound klb mol mmol kmol
    um,μm=micrometer mm cm dm m km in=inch ft ms s,sec,secs=second min,mins=minute h,hr,hrs=hour d=day
    rad deg,°=degree|degC|degF r,rev,U=revolution Hz kHz mW W kW MW GW hp J kJ MJ GJ Wh kWh MWh Btu kcal
    mV V kV mA A,amp,amps=ampere kA VA kVA MVA N kN kgf lbf uS,μS=microsiemens mS cP cSt
    %,pct,percent=percent ppm ppb pH=acidity
""")
_ABBREVIATIONS = _table("""
    lps=L/s lpm=L/min lph=L/h gpm,usgpm=gal/min gph=gal/h mgd=1e6gal/d bpd=bbl/d bph=bbl/h
    cmh,m3h,m3hr=m3/h m3d=m3/d kgh,kghr=kg/h lmin=L/min l/m=L/min kph=km/h|kg/h|klb/h
    cfm=cf/min cfh=cf/h cfd=cf/d mcfd=1e3cf/d mmcfd=1e6cf/d tph=t/h tpd=t/d pph=lb/h
    nm=N·m|nanometer rpm=rev/min|1/min rps=rev/s|1/s kg/cm2=kgf/cm2|kg/cm/cm
""")
_PRESSURE = r"[hkm]?pa|m?bar|psi|torr|(?:mm|in) ?(?:hg|h2o)|kgf?/cm2"
_VOLUME = r"m3|l|ft3|cf[mhd]?|lpm"
# What a figure is measured from, or counted by. A volume that does not say is an actual one.
_BASES = {
    "gauge": rf"({_PRESSURE})[ _-]?\(?(?:g|ga|gauge|gage|ü|rel)\.?\)?",
    "absolute": rf"({_PRESSURE})[ _-]?\(?(?:a|abs|absolute)\.?\)?",
    "differential": rf"({_PRESSURE})[ _-]?\(?(?:d|diff)\.?\)?",
    "normal": rf"(?:n|norm(?:al)?) ?((?:{_VOLUME})\b.*)|(m3) ?\(?n\)?(/.*)?|(.*/)n(m3)",
    "standard": rf"(m*)(?:s|std|standard) ?((?:{_VOLUME})\b.*)|(m3) ?\(?(?:s|std)\)?(/.*)?|(.*/)s(m3)",
    "actual": rf"(?:a|actual) ?((?:{_VOLUME})\b.*)",
    "by moles": r"mole?[ .-]*(%)|(%) ?mole?",
    "by mass": r"(?:wt|mass|w/w)[ .-]*(%)|(%|ppm) ?\(?(?:wt?|mass|w/w)\)?",
    "by volume": r"(?:vol|v/v)[ .-]*(%)|(%|ppm) ?\(?(?:v|vol|v/v)\)?",
}
_FIGURE = re.compile(r"[x×]? ?(\d+(?:\.\d+)?(?:e-?\d)?) ?(?=[^\d.])")
_FACTOR = re.compile(r"([^\W\d]+(?:2O)?|°[CFK]?|%)(-?[1-4])?", re.IGNORECASE)

# The common codes of UNECE Recommendation 20, as the OPC Foundation's UNECE_to_OPCUA.csv lists them.
_CODES = _table("""
    CEL=degC FAH=degF KEL=K PAL=Pa A97=hPa KPA=kPa MPA=MPa 74=mPa BAR=bar MBR=mbar PS=psi 80=psia ATM=atm
    UA=torr HN=mmHg F79=inHg HP=mmH2O F78=inH2O N23=mH2O E42=kgf/cm2 D5=kg/cm2 LTR=L MLT=mL MTQ=m3 NM3=Nm3
    SM3=Sm3 FTQ=ft3 GLL=gal BLL=bbl G51=L/s L2=L/min LD=L/d 41=mL/min MQS=m3/s G53=m3/min MQH=m3/h G52=m3/d
    2K=ft3/h 2L=ft3/min G2=gal/min G50=gal/h GRM=g KGM=kg TNE=t LBR=lb KGS=kg/s F31=kg/min E93=kg/h F30=kg/d
    E18=t/h L71=t/d 4U=lb/h KMQ=kg/m3 GL=g/L M1=mg/L 4H=um MMT=mm CMT=cm MTR=m KMT=km INH=in FOT=ft C16=mm/s
    MTS=m/s 2X=m/min KMH=km/h FS=ft/s C26=ms SEC=s MIN=min HUR=h DAY=d C81=rad DD=deg 2A=rad/s E96=deg/s
    RPM=rpm M46=rpm RPS=rps HTZ=Hz KHZ=kHz C31=mW WTT=W KWT=kW MAW=MW JOU=J KJO=kJ 3B=MJ GV=GJ WHR=Wh KWH=kWh
    MWH=MWh VLT=V AMP=A NEW=N B47=kN NU=N·m P1=% 59=ppm 4K=mA 2Z=mV KVT=kV E32=L/h
""")


class Meaning(NamedTuple):
    figure: float
    factors: tuple[tuple[str, int], ...]  # Pint's name and a power
    is_common: bool  # whether every factor is a unit that plants are known to use


def unit_of_code(unit_id: int) -> str:
    """The unit that an OPC UA UnitId stands for, or "" if it is not a common one."""
    code = unit_id.to_bytes(4).lstrip(b"\0").decode("latin-1") if 0 < unit_id < 2**32 else ""
    return _CODES.get(code, [""])[0]


def tidied(unit: str) -> str:
    text = " ".join(unicodedata.normalize("NFKC", unit).replace("−", "-").split())
    text = re.sub(r"\^|\*\*|^\[|\]$|^\((?=[^()]*\)$)", "", text)
    text = text.removesuffix(")") if "(" not in text else text
    text = re.sub(
        r"(?i)(°|\bdeg(?:rees?)?|\bgrad)[ ._]*(?:([CFK])\b|(C)elsius|(F)ahrenheit)", r"°\2\3\4", text
    )
    return re.sub(r"(?i) per | ?/ ?", "/", text)


def spelt(unit: str) -> tuple[str, list[Meaning]]:
    """The unit's basis, such as "gauge", and all that it may mean: "mw" is a milliwatt or a megawatt."""
    if len(unit) > MAX_CHARACTERS:
        return "", []
    text = tidied(unit)
    for basis, pattern in _BASES.items():
        if found := re.fullmatch(pattern, text, re.IGNORECASE):
            return basis, _meanings("".join(found.groups("")))
    is_volume = re.search(rf"(?i)(?<![a-z])(?:{_VOLUME})\b", text)
    return "actual" if is_volume else "", _meanings(text)


def _meanings(text: str) -> list[Meaning]:
    return [meaning for full in _ABBREVIATIONS.get(text.lower(), [text]) for meaning in _products(full)]


def _products(text: str) -> list[Meaning]:
    """All that follows a stroke divides, as people mean by J/kg K."""
    figure = 1.0
    if leading := _FIGURE.match(text):
        figure, text = float(leading[1]), text[leading.end() :]
    if re.search(r"/.*\([^)]*/", text):
        return []
    choices, is_common = [], True
    for place, part in enumerate(text.split("/")):
        for word in re.findall(r"[^ ()·⋅*.]+", re.sub(r"(?i)(mm|in|m) (?=H2O|Hg|W[CGS])", r"\1", part)):
            if not (factor := _FACTOR.fullmatch(word)):
                return []
            names, power = _names(factor[1]), int(factor[2] or 1) * (-1 if place else 1)
            is_common = is_common and bool(names)
            choices.append([(name, power) for name in names or [factor[1]]])
    if not 0 < len(choices) <= MAX_FACTORS:
        return []
    return [Meaning(figure, factors, is_common) for factors in product(*choices)]


def _names(word: str) -> list[str]:
    """Letter case counts only where it tells two common units apart."""
    alike = (names for symbol, names in _SYMBOLS.items() if symbol.lower() == word.lower())
    return _SYMBOLS.get(word) or [name for names in alike for name in names]
