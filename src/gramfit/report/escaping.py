"""Keep users' text as text, wherever it is shown."""

import html
import re
import unicodedata

# Control codes other than tabs and line ends; codes that reorder text; halves of characters.
_CONTROL = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f"
    r"\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
_SPACING = str.maketrans({"\t": r"\t", "\n": r"\n", "\r": r"\r"})

# Polars runs these two as well, so they keep to the syntax that it shares with `re`.
FORMULA = r"^(?:[\t\r]|\s*[=+\-@＝＋－＠])"
PLAIN_NUMBER = r"^ *[+-](?:[.,]?[0-9][0-9.,' \u00a0\u202f]*(?:[eE][+-]?[0-9]+)?%?)? *$"

_MARKDOWN = re.compile(
    r"[\\`*\[\]<>|&$#]"
    r"|(?<! )~|~(?! )"  # a tilde between spaces is plain,
    r"|(?<![^\W_])_|_(?![^\W_])"  # and so is an underscore inside a word
    r"|@|:(?=//)|(?<=www)\."  # these would make links unasked
)
_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho varsigma "
    "sigma tau upsilon varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
_OPERATORS = "times pm leq geq neq approx infty surd in partial"
_MATH = {
    symbol: "\\" + name
    for symbols, names in [
        ("αβγδεζηθικλμνξπρςστυφχψωΓΔΘΛΞΠΣΦΨΩ", _GREEK),
        ("×±≤≥≠≈∞√∈∂", _OPERATORS),
    ]
    for symbol, name in zip(symbols, names.split(), strict=True)
} | {"−": "-", "∆": r"\Delta", "ο": "o"}
_LATEX = str.maketrans(
    {symbol: "\\" + symbol for symbol in "&%$#_{}"}
    | {symbol: "{" + symbol + "}" for symbol in "[]*"}  # or the \\ before them would read them
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",  # the default text font has only curly quotes
    }
    # pdfLaTeX stops at the rest, which are common in labels.
    | {digit: rf"\textsuperscript{{{n}}}" for n, digit in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")}
    | {digit: rf"\textsubscript{{{n}}}" for n, digit in enumerate("₀₁₂₃₄₅₆₇₈₉")}
    | {symbol: f"${code}$" for symbol, code in _MATH.items()}
    | {"⁻": r"\textsuperscript{$-$}", "\u2009": r"\,", "\u202f": r"\,"}
)


def without_controls(text: str) -> str:
    """Spell out the codes that a terminal would obey, as JSON would. Tabs and lines stay."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def for_terminal(text: str) -> str:
    """One line with nothing but visible characters."""
    return text if text.isprintable() else without_controls(text).translate(_SPACING)


def for_spreadsheet(text: str) -> str:
    """Put an apostrophe before anything that a spreadsheet would run."""
    return "'" + text if re.match(FORMULA, text) and not re.match(PLAIN_NUMBER, text) else text


def for_markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", for_terminal(text))


def for_latex(text: str) -> str:
    text = unicodedata.normalize("NFC", for_terminal(text)).translate(_LATEX)
    text = re.sub(r"(?<!\w)'|'(?!\w)", r"\\textquotesingle{}", text)  # not an apostrophe
    return re.sub("-(?=-)", "-{}", text).replace(r" \textasciitilde{} ", r" $\sim$ ")


def for_html(text: str) -> str:
    return html.escape(for_terminal(text))


def width(text: str) -> int:
    """The number of terminal columns that printable text takes."""
    if text.isascii():
        return len(text)
    return sum(
        2 if unicodedata.east_asian_width(character) in "WF" else 1
        for character in text
        if unicodedata.category(character) not in ("Mn", "Me", "Cf")
    )


def pad(text: str, columns: int, right: bool = False) -> str:
    spaces = " " * (columns - width(text))
    return spaces + text if right else text + spaces
