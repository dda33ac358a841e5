"""Turns cells into numbers, with either decimal mark. What is not a number stays null, never zero."""

import polars as pl

from plant_adapters.files.options import FileError

_POINTED = r"^[-+]?(\d{1,3}(,\d{3})+|\d*)(\.\d*)?([eE][-+]?\d+)?$"
_COMMAED = r"^[-+]?(\d{1,3}(\.\d{3})+|\d*)(,\d*)?([eE][-+]?\d+)?$"
_EITHER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"  # 1,234: about one, or over a thousand
_GROUPED_BY_SPACES = r"^[-+]?\d{1,3}([ '’]\d{3})+([.,]\d+)?$"


def tidy(cells: pl.Series) -> pl.Series:
    """Without the spaces and quotes round them. An empty cell is null."""
    stripped = cells.str.strip_chars(' \t\xa0"')
    return stripped.set(stripped.str.len_bytes() == 0, None)


def numbers(cells: pl.Series, decimal: str | None) -> pl.Series:
    """Floats, for tidy cells."""
    plain = cells.cast(pl.Float64, strict=False)
    if plain.null_count() == cells.null_count() and decimal != "comma":
        return plain
    # Readings repeat, so the careful work is done once for each spelling.
    spellings = cells.drop_nulls().unique()
    return cells.replace_strict(
        spellings, _carefully(spellings, decimal), default=None, return_dtype=pl.Float64
    )


def _carefully(spellings: pl.Series, decimal: str | None) -> pl.Series:
    text = spellings.str.normalize("NFKC").str.replace("−", "-", literal=True)
    text = text.str.replace_all("[ '’]", "").zip_with(text.str.contains(_GROUPED_BY_SPACES), text)
    pointed, commaed, either = (text.str.contains(pattern) for pattern in (_POINTED, _COMMAED, _EITHER))
    pointed &= ~text.str.contains(r"^[-+]?0\d*,")
    commaed &= ~text.str.contains(r"^[-+]?0\d*\.")
    if decimal is None and either.any():
        decimal = _mark(text.filter(either), (pointed & ~commaed).any(), (commaed & ~pointed).any())
    by_comma = commaed & (~pointed | (decimal == "comma"))
    with_point = text.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
    ungrouped = text.str.replace_all(",", "", literal=True).zip_with(pointed, text)
    return with_point.zip_with(by_comma, ungrouped).cast(pl.Float64, strict=False)


def _mark(doubtful: pl.Series, has_points: bool, has_commas: bool) -> str:
    """The file's decimal mark, going by the cells that can be read only one way."""
    if has_points != has_commas:
        return "comma" if has_commas else "point"
    if not has_commas and not doubtful.str.contains(",", literal=True).any():
        return "point"
    raise FileError(
        f"'{doubtful.sort()[0]}' may hold a decimal mark or a thousands separator."
        " Give --decimal comma or --decimal point."
    )
