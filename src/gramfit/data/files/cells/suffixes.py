"""What follows a number in its cell: a unit as in 12 kg, a multiplier as in 1.5K, or a flag."""

import polars as pl

# Any word after a space can be a unit. Only these can without one, so 2B and 1st stay labels.
_UNITS = (
    "mg g kg lbs? oz mm cm m km mi miles? ft inch(es)? sqft [ck]?m[²³23] ha ml mL l L cc gal "
    "ms secs? mins? hrs? hours? days? weeks? months? yrs? years? mph kph km/h m/s kmpl mpg "
    "°[CF]? kcal kW kWh MW MWh mAh hp bhp Nm psi [kh]Pa mmHg ppm [kMG]?Hz [KMGT]B px"
)
KNOWN_UNIT = "|".join(_UNITS.split())
_POWER = "(?:m|ft|in|s)[23]"
_WORD = rf"[\p{{L}}°/]*{_POWER}|[\p{{L}}°][\p{{L}}°/²³]*"
_EXPONENTS = {"[kK]|thousand": 3, "M|million": 6, "B|bn|billion": 9}
_MULTIPLIER = "|".join(_EXPONENTS)


def split_word(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each cell without its unit or multiplier, and that word if it has one."""
    pattern = rf"^(?<rest>.*[0-9])(?:\s+(?<a>{_WORD})|(?<b>{KNOWN_UNIT}|{_MULTIPLIER}))\.?$"
    parts = cells.str.extract_groups(pattern).struct.unnest()
    return parts["rest"].fill_null(cells), parts["a"].fill_null(parts["b"])


def is_multiplier(words: pl.Series) -> pl.Series:
    return words.str.contains(f"^({_MULTIPLIER})$")


def singular(words: pl.Series) -> pl.Series:
    """One spelling for year and years, though not for m and ms."""
    return words.str.replace(r"^(\p{L}{2,})s$", "${1}")


def with_exponents(cells: pl.Series) -> pl.Series:
    """1.5K as 1.5e3, which is rounded once where a product would be rounded twice."""
    for spelling, exponent in _EXPONENTS.items():
        cells = cells.str.replace(rf"([0-9])\s?(?:{spelling})\b", f"${{1}}e{exponent}")
    return cells


def without_words(cells: pl.Series) -> pl.Series:
    """Trimmed cells without the bounds, words and flags around their number."""
    return (
        cells.str.replace(r"^(?:[<>≤≥~≈=]+|\p{L}+[.:]?)\s*", "")
        .str.replace(r"\s+%", "%")
        .str.replace(rf"([0-9)%])(?:[^0-9)%-][^0-9]*|[^0-9]*{_POWER})$", "${1}")
    )
