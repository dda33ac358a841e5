"""What historians, loggers and scopes call their columns. Words have no case, spaces or punctuation."""

import re
import unicodedata
from enum import Enum, auto

# The likeliest first. WinCC has TimeString beside a Time_ms that counts millionths of a day.
ROLES = {
    "time": "timestring time timestamp datetime sourcetimestamp sourcetime tstamp elapsed elapsedtime epoch"
    " unixtime ts t seconds secs date",
    "date": "date day",
    "zone": "timezone tz utcoffset",
    "tag": "tag tagname tagpath varname point pointname item itemid node nodeid signal variable sensor"
    " instrument name path field measurement channel",
    "value": "value varvalue val reading pv floatvalue",
    "sampled_at": "sampledat sampled sampletime",
}
SCOPE_TIME = "name"  # TwinCAT Scope heads each channel's times so, and lists its details below
SCOPE_SCALING = {"scalefactor": 1, "offset": 0, "unitscalefactor": 1, "unitoffset": 0}
LOGGERS_OWN_ROW = r"^\$RT_"  # WinCC's record of its own starts and stops


class ColumnKind(Enum):
    """What a column says about a sample."""

    QUALITY = auto()  # words or codes
    STATUS = auto()  # the same, but plants also use such a heading for other things
    INTEGRITY = auto()  # Ignition's: only 192 is good
    PERCENT_GOOD = auto()  # 100 for a good sample
    IS_GOOD = auto()
    IS_BAD = auto()
    IS_SUSPECT = auto()
    IS_STALE = auto()
    UNIT = auto()
    NOTHING = auto()
    UNKNOWN = auto()


# The first that matches the whole word counts.
_KINDS = {
    ColumnKind.INTEGRITY: r"(data)?integrity",
    ColumnKind.PERCENT_GOOD: r"confidence|(percent|pct)good|good(percent|pct)",
    ColumnKind.IS_GOOD: r"(is)?(data|value|quality|status)?(is)?(good|valid|validity|ok|healthy|g[uü]e?ltig)"
    r"(quality|flag)?",
    ColumnKind.IS_BAD: r"(is|has)?(data|value)?(bad|invalid|not(good|valid|ok)|errors?|err|faulty?|failed)"
    r"(quality|flag|code)?",
    ColumnKind.IS_SUSPECT: (
        r"(is)?(questionable|substituted|uncertain|suspect|doubtful|overridden|forced)(flag)?"
    ),
    ColumnKind.IS_STALE: r"(is)?stale(flag)?",
    ColumnKind.QUALITY: r"(opc|ua|da|data|value|tag|sample|signal)*"
    r"(qual(it(y|a|ä|ae|é|e|à)t?)?|qlty|calidad|g[uü]e?te|statuscode)(code|detail|string|text|name|flags?|id)?",
    ColumnKind.UNIT: r"(eng|engg|engineering|value|default|display)?(units?|uom|eg?u|einheit|unidad|unit[eé])"
    r"(abbreviation|abbr|name|symbol|ofmeasure|ofmeasurement)?",
    ColumnKind.STATUS: r"q|qc|qf|sts|stat|state"
    r"|(?!.*(time|date|stamp)$).*(status|qual|valid|good|integrity|flag|health|confidence|zustand).*",
    ColumnKind.NOTHING: r".*(time|date|stamp)|comments?|notes?|remarks?|desc(ription)?|annotat(ed|ions?)"
    r"|batch(id|no)?|shift|operator|user|id|index|row|table|result|checksum",
}
_KIND_PATTERNS = {kind: re.compile(pattern) for kind, pattern in _KINDS.items()}
BRACKETS = re.compile(r"(.+?) ?[(\[]([^()\[\]]*)[)\]]")
_TIME_WITH_UNIT = re.compile(r"(.+)[_ /](ms|s|secs?|seconds|min|minutes|h|hours|d|days|utc|local)")


def fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).strip("#\"' ")


def word_and_unit(heading: str) -> tuple[str, str]:
    """ "Time (min)" and "time_min" both give ("time", "min")."""
    text, unit = fold(heading), ""
    if parts := BRACKETS.fullmatch(text) or _TIME_WITH_UNIT.fullmatch(text):
        text, unit = parts[1], parts[2].strip()
    return re.sub(r"[\W_]", "", text), unit


def word_of(heading: str) -> str:
    """Without the number that tells apart columns of one name, as in Quality.2."""
    return word_and_unit(heading)[0].rstrip("0123456789")


def kind_of(word: str) -> ColumnKind:
    return next(
        (kind for kind, pattern in _KIND_PATTERNS.items() if pattern.fullmatch(word)), ColumnKind.UNKNOWN
    )
