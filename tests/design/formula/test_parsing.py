import random
from datetime import date

import numpy as np
import polars as pl
import pytest
from design.formula.frames import BASE, batch, coefficients, columns_of, design_of, matrix

from gramfit.core.errors import GramfitError
from gramfit.design.formula import parse, parse_expression
from gramfit.design.formula.saved import from_json, to_json

MIXED = BASE.with_columns(
    g=pl.Series(["a", "b", "a", "c", None]),
    d=pl.Series([date(2024, 1, day) for day in range(1, 6)]),
    l=pl.Series([True, False, None, True, False]),
    f=pl.Series([0.5, -1.0, 0.0, 1e300, 2.0]),
)


def wide(count):
    values = np.random.default_rng(0).normal(size=(3, count + 1))
    return pl.DataFrame(values, schema=["y", *(f"x{i}" for i in range(count))])


def test_a_formula_lists_its_columns():
    formula = parse("log(y) ~ poly(x, 2, raw = T) + `a b`:C + .", where="age > 1 & x < 2")
    assert formula.columns == ("y", "x", "a b", "C", "age")
    assert parse("y ~ C(a):b + factor(x > 1) + relevel(factor(k), 2)").factor_columns == ("a", "k")
    assert formula.has_dot and not parse("y ~ a.b + I(.5 * x)").has_dot


@pytest.mark.parametrize(
    "name", ["Net sales (€)", "2024", "a-b", "C", "TRUE", "a`b", "a\\", "^x.*$", "*", "", " x "]
)
def test_any_name_works_in_backticks_and_through_the_dot(name):
    frame = pl.DataFrame([BASE["y"], BASE["x"]])
    frame.columns = ["y", name]
    quoted = name.replace("\\", "\\\\").replace("`", "\\`")
    for text in (f"y ~ `{quoted}`", "y ~ ."):
        design = from_json(to_json(design_of(text, frame)))
        assert design.names == (name,)
        assert coefficients(design, frame) == pytest.approx([0.5, 1.5])


@pytest.mark.parametrize("name", ["C", "T", "log", "Größe", "e\u0301te\u0301", "आय", "a.b_1", ".x"])
def test_names_with_dots_or_accents_work_bare(name):
    assert design_of(f"y ~ {name}", BASE.rename({"x": name})).names == (name,)


def test_a_syntax_error_points_at_its_place():
    with pytest.raises(GramfitError) as caught:
        parse("y ~ x + * z")
    assert str(caught.value).splitlines()[1:] == ["  y ~ x + * z", "          ^"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ x + x^2", r"write I\(x\^2\)"),
        ("y ~ x**2", r"write I\(x\^2\)"),
        ("y ~ x / 1000", r"write I\(x/1000\)"),
        ("y ~ x > 2", r"write I\(x > 2\)"),
        ("y ~ print(x)", "Unknown function 'print'"),
        ("y ~ np.log(x)", "Did you mean 'log'"),
        ("y ~ __import__('os').system('x')", "Expected an operator"),
        ("y ~ X", "no column 'X'. Did you mean 'x'"),
        ("y ~ . - zz", "no column 'zz'"),
        ("y ~ net sales", "backticks"),
        ("y ~ 2024", "backticks"),
        ("2024 ~ x", "backticks"),
        ("y ~ `x", "never closed"),
        ("y ~ (x + z", "the text ends"),
        ("", "the text ends"),
        ("~ x", "response first"),
        ("y = x", "A formula is a response"),
        ("y ~ x + y", "also be a predictor"),
        ("y ~ 0", "no terms and no intercept"),
        ("y ~ x + (1 | g)", r"factor\(g\)"),
        ("g ~ x", "g is text"),
        ("y ~ log(g)", "g is text"),
        ("y ~ year(x)", "needs dates"),
        ("y ~ I(2)", "needs a column"),
        ("y ~ log(x, 2)", "nothing else"),
        ("y ~ poly(x, z)", "degree must be a whole number"),
        ("y ~ poly(x, 5)", "needs 6 distinct values, and has 5"),
        ("y ~ I(2 * poly(x, 2))", "whole term"),
        ("y ~ factor(g, ref = b)", "in quotes"),
        ("y ~ factor(g, ref = 'B')", "Did you mean 'b'"),
        ("y ~ cut(x, 2, labels = c('a'))", "one label for each"),
        ("y ~ cut(x, c(1, 3, 5))", "no interval for 1 at row 0"),
        ("y ~ I(1 < x < 3)", "a < b & b < c"),
        ("y ~ I(x & z)", "works on conditions"),
        (None, "must be text"),
    ],
)
def test_mistakes_are_explained(text, message):
    with pytest.raises(GramfitError, match=message):
        design_of(text, MIXED)


def test_a_name_that_needs_backticks_is_recognised():
    with pytest.raises(GramfitError, match="write `a-b`"):
        design_of("y ~ a-b", BASE.rename({"x": "a-b"}))


def test_two_columns_of_one_name_are_refused():
    with pytest.raises(GramfitError, match="Two coefficients would be called 'x:z'"):
        design_of("y ~ x:z + `x:z`", BASE.with_columns(pl.col("x").alias("x:z")))


def test_a_minus_that_removes_nothing_is_noted():
    assert "'- z' removes no term" in design_of("y ~ x - z").notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ .^9", "too many terms"),
        ("y ~ .^99999999999", "too many terms"),
        ("y ~ " + "*".join(f"x{i}" for i in range(50)), "too many terms"),
        ("y ~ " + ":".join(f"x{i}" for i in range(50)), "at most 32"),
        ("y ~ " + "(" * 5000 + "x0" + ")" * 5000, "nested"),
        ("y ~ " + "-" * 5000 + "x0", "nested"),
        ("y ~ I(" + "x0^" * 5000 + "2)", "nested"),
        ("y ~ I(" + "(" * 40 + "x0" + "*2+1>0)" * 40 + ")", "nested"),
        ("y ~ " + "x0 + " * 200_000, "the limit is 500,000"),
    ],
    ids=range(9),
)
def test_limits(text, message):
    with pytest.raises(GramfitError, match=message):
        design_of(text, wide(50))


def test_a_sum_of_thousands_of_columns():
    frame = wide(4000)
    total = " + ".join(frame.columns[1:])
    found = columns_of(f"y ~ {total} + I({total})", frame)
    assert list(found)[:-1] == frame.columns[1:]
    assert found[f"I({total})"] == pytest.approx(frame.to_numpy()[:, 1:].sum(axis=1))


def test_nested_membership_is_not_exponential():
    text = "(" * 40 + "x" + " %in% c(1, 2))" * 40
    assert list(columns_of(f"y ~ I{text}").values()) == [[1, 1, 0, 0, 0]]


def test_restrictions_parse_with_coefficient_names():
    names = ["area", "area:g[a b]", "(Intercept)", "log(x)", "2"]
    tree = parse_expression("area:g[a b] - (Intercept) = 2*log(x) + areas", names)
    assert tree.operators == ("=",)
    assert tree.columns() == ("area:g[a b]", "(Intercept)", "log(x)", "areas")


WORDS = (
    "y x z g d l f . 0 1 2 3 .5 1e999 99999999999999999999 Inf TRUE 'a' '2024-01-03' `x` ` ' \\ "
    "+ - * / : ^ ** ~ = == != < >= & | ! %in% ( ) , c( I( log( exp( poly( cut( scale( center( "
    "factor( C( year( raw= ref= labels= right= c(1,3) c('a','b') é \ud800 \0 \n ["
)
PIECES = WORDS.split(" ")
SEEDS = [
    "y ~ x * g + I( f ^ 2 ) - 1",
    "log( y ) ~ poly( x , 2 , raw= TRUE ) : l + scale( f )",
    "y ~ ( . - d ) ^ 2",
    "y ~ cut( x , 2 ) / factor( g , ref= 'a' ) + year( d )",
    "y ~ I( x > 1 & g == 'a' | d >= '2024-01-03' ) + factor( f ) + C( d )",
    "center( y ) ~ poly( f , 2 ) + I( g %in% c('a','b') ) + cut( f , 3 )",
]
CONDITIONS = ["x > 1", "! l | g != 'a'", "d < '2024-01-03'", "f * 2 %in% c(1,3) == 0"]


def mutated(rng, text):
    words = text.split(" ")
    for _ in range(rng.randrange(3)):
        at = rng.randrange(len(words) + 1)
        words[at : at + rng.randrange(2)] = rng.choices(PIECES, k=rng.randrange(2))
    return " ".join(words)


def grown(rng, depth):
    """Well-formed text, which gets past the parser more often than a mutation does."""
    if depth == 0 or rng.random() < 0.25:
        return rng.choice([*"xxzgdlf012", "'a'", "'2024-01-03'", "TRUE", "Inf"])
    a, b = grown(rng, depth - 1), grown(rng, depth - 1)
    mark = rng.choice(["+", "-", "*", "/", ":", "^", "==", "<", "&", "|"])
    call = rng.choice(["I", "I", "log", "scale", "center", "factor", "month", "", "-", "!"])
    pair = rng.choice(["poly({}, 2)", "cut({}, 2)", "({} %in% c(1, 2))", "({} %in% c('a', 'b'))"])
    return rng.choice(
        [f"({a} {mark} {b})", f"{call}({a})", f"{call}({a}{mark}{b})", pair.format(a)]
    )


def test_arbitrary_text_gives_a_design_or_our_error():
    rng, designs = random.Random(1), 0
    for _ in range(4000):
        text, where = rng.choice(
            [
                ("".join(rng.choices(PIECES, k=rng.randrange(8))), None),
                ("".join(chr(rng.randrange(300)) for _ in range(6)), None),
                (mutated(rng, rng.choice(SEEDS)), None),
                (rng.choice(SEEDS), mutated(rng, rng.choice(CONDITIONS))),
                (f"y ~ {grown(rng, 3)}", None),
                (f"{grown(rng, 2)} ~ x", None),
                ("y ~ x", grown(rng, 3)),
            ]
        )
        try:
            design = design_of(text, MIXED, where, size=3)
            values = matrix(design.encode(batch(MIXED)).rows)
        except GramfitError:
            continue
        designs += 1
        assert np.isfinite(values).all(), text
        assert from_json(to_json(design)) == design, text
    assert designs > 400
