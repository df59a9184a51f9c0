import dataclasses
from datetime import date
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from design.formula.frames import (
    BASE,
    FrameTable,
    batch,
    coefficients,
    columns_of,
    copied,
    design_of,
    matrix,
)

import gramfit as gf
from gramfit.core.errors import GramfitError
from gramfit.design.formula import UnseenLevel, learn, parse, with_new_levels


def grouped(values, dtype=None):
    return pl.DataFrame({"y": np.arange(len(values)), "g": pl.Series(values, dtype=dtype)})


@pytest.mark.parametrize(
    ("text", "passes"),
    [
        ("log(y) ~ x * z + I(x > 2) + poly(x, 2, raw = TRUE)", 0),
        ("y ~ factor(z) + scale(x) + poly(x, 3) + center(z)", 1),
        ("y ~ poly(scale(x), 2) + cut(x, 2)", 2),
    ],
)
def test_no_needless_passes(text, passes):
    table = FrameTable(BASE)
    assert bool(learn(parse(text), table).constants) == (passes > 0)
    assert len(table.log) == passes


def test_what_a_design_says_of_itself():
    frame = BASE.with_columns(g=pl.Series(list("abcab")), w=1.0, k=1, age=30)
    design = design_of("log(y) ~ x*g", frame, where="age>18", weights="w", keys=["k"])
    assert design.names == ("x", "g[b]", "g[c]", "x:g[b]", "x:g[c]")
    assert design.terms == (("x", (0,), {"x"}), ("g", (1, 2), {"g"}), ("x:g", (3, 4), {"x", "g"}))
    assert (design.response, design.text, design.where) == ("log(y)", "log(y) ~ x*g", "age > 18")
    assert design.fit_columns == ("y", "x", "g", "w", "k", "age")
    assert (design.predict_columns, design.text_columns) == (("x", "g"), ("g",))
    assert not design.constants and design.notes == ()
    design.encode(batch(frame))
    assert copied(design) == design
    with pytest.raises(dataclasses.FrozenInstanceError):
        design.names = ()


def test_the_dot_leaves_out_index_weights_and_keys():
    table = FrameTable(BASE.with_columns(row=1, w=1, k=1), index=("row",))
    design = learn(parse("log(y) ~ ."), table, weights="w", keys=["k"])
    assert design.names == ("x", "z")
    assert "'row', 'w' and 'k'" in design.notes[0]
    assert learn(parse("y ~ . + w - k"), table, weights="w").names == ("x", "z", "w")


def test_a_column_of_another_type_is_refused_only_when_used():
    frame = BASE.with_columns(tags=pl.Series([[1]] * 5))
    assert design_of("y ~ . - tags", frame).names == ("x", "z")
    with pytest.raises(GramfitError, match=r"'tags' holds List.*\. - tags"):
        design_of("y ~ .", frame)


@pytest.mark.parametrize(
    ("values", "dtype", "levels"),
    [
        (["b", "é", "B", "a", "10", "9"], None, ["10", "9", "B", "a", "b", "é"]),
        (["b", "c", "a"], pl.Categorical, ["a", "b", "c"]),
        (["lo", "hi"], pl.Enum(["none", "lo", "mid", "hi"]), ["lo", "hi"]),
        ([10, 9, -1], pl.Int8, ["-1", "9", "10"]),
        ([2**62 + 1, 2**62], None, [str(2**62), str(2**62 + 1)]),
        ([0.1, 2.0, -0.0], pl.Float32, ["0", "0.1", "2"]),
        ([0.3, 1e300], None, ["0.3", "1e+300"]),
        ([True, False], None, ["FALSE", "TRUE"]),
        ([date(2024, 3, 1), date(1960, 1, 2)], None, ["1960-01-02", "2024-03-01"]),
    ],
)
def test_the_order_and_spelling_of_levels(values, dtype, levels):
    found = columns_of("y ~ 0 + factor(g)", grouped(values, dtype), size=1)
    assert list(found) == [f"factor(g)[{level}]" for level in levels]
    assert [sum(column) for column in found.values()] == [1] * len(values)


def test_an_unused_level_goes():
    frame = pl.DataFrame(
        {"g": pl.Series(list("bbcc"), dtype=pl.Enum(list("abc"))), "y": [1, 3, 6, 8]}
    )
    assert coefficients(design_of("y ~ g", frame), frame) == pytest.approx([2, 5])


def test_levels_come_from_the_rows_used():
    frame = {"y": [None, 1, 2, 3, 4], "w": [1, 0, 1, 1, 1], "g": list("abcde")}
    assert design_of("y ~ g", frame, where="y != 2", weights="w").names == ("g[e]",)


def test_a_choice_of_reference():
    assert columns_of("y ~ C(g, ref = 4)", grouped([8, 4, 2])) == {
        "C(g, ref = 4)[2]": [0, 0, 1],
        "C(g, ref = 4)[8]": [1, 0, 0],
    }
    with pytest.raises(UnseenLevel, match="reference level '5'"):
        design_of("y ~ C(g, ref = 5)", grouped([8, 4, 2]))


def test_a_single_level_has_no_column_and_a_note():
    design = design_of("y ~ x * g", BASE.with_columns(g=pl.lit("a")))
    assert design.names == ("x",) and len(design.terms) == 1
    assert "only the level 'a'" in design.notes[0]


def test_names_and_ids_need_an_explicit_factor():
    ids = [f"id{i}" for i in range(21)]
    with pytest.raises(GramfitError, match=r"names or ids.*\. - g.*factor\(g\)"):
        design_of("y ~ .", grouped(ids + ids[1:]))
    assert len(design_of("y ~ factor(g)", grouped(ids)).names) == 20
    assert len(design_of("y ~ g", grouped(ids * 2), size=7).names) == 20
    assert len(design_of("y ~ g", grouped(ids[1:])).names) == 19
    counted = grouped(ids).with_columns(n=2)
    assert len(design_of("y ~ g", counted, weights="n", frequency=True).names) == 20


@pytest.mark.parametrize("text", ["y ~ g", "y ~ factor(g)", "y ~ factor(y)"])
def test_the_look_stops_early_at_ids(text):
    table = FrameTable(grouped([str(i) for i in range(60_000)]), size=6000)
    with pytest.raises(GramfitError, match="names or ids.*more than 10,000"):
        learn(parse(text), table)
    assert len(table.log) == 2


def test_too_wide_a_design_is_refused():
    with pytest.raises(GramfitError, match=r"40,000 columns.*factor\(g\):factor\(-g\)"):
        design_of("y ~ factor(g):factor(-g)", grouped(range(200)))


def test_no_rows_left_names_the_columns():
    frame = {"y": [1, 2, 3], "x": [None, 1.0, np.nan], "g": ["a", None, "b"]}
    with pytest.raises(GramfitError, match=r"3 rows with missing values \(2 in 'x', 1 in 'g'\)"):
        design_of("y ~ x + g", frame, size=2)
    with pytest.raises(GramfitError, match="5 rows excluded by `where`"):
        design_of("y ~ scale(x)", where="x > 9")
    with pytest.raises(GramfitError, match="has no rows"):
        design_of("y ~ factor(x)", BASE.clear())


@pytest.mark.parametrize("term", ["scale(x)", "I(center(x)^2)", "poly(x, 2)", "cut(x, 2)"])
def test_windows_refuse_what_is_learned_from_later_rows(term):
    with pytest.raises(GramfitError, match="a window would see later"):
        design_of(f"y ~ {term}", causal=True)


def test_windows_take_fixed_bases():
    assert len(design_of("y ~ poly(x, 2, raw = TRUE) + cut(x, c(0, 2, 9))", causal=True).names) == 3


def test_scale_learns_from_rows_that_the_fit_leaves_out_as_in_r():
    frame = BASE.with_columns(y=pl.Series([None, 2, 6, 5, 9]))
    assert columns_of("y ~ center(x)", frame, where="x < 5") == {
        "center(x)": pytest.approx([-1, 0, 1], abs=1e-15)
    }


def test_frequency_weights_equal_repeated_rows():
    counts = [3, 0, 1, 4, 2]
    repeated = BASE[np.repeat(np.arange(5), counts)]
    text = "y ~ scale(x) + poly(x, 3) + center(z) + cut(x, 2)"
    weighted = design_of(
        text, BASE.with_columns(n=pl.Series(counts)), size=2, weights="n", frequency=True
    )
    np.testing.assert_allclose(
        matrix(weighted.encode_new(batch(repeated)).rows),
        matrix(design_of(text, repeated).encode(batch(repeated)).rows),
        atol=1e-14,
    )


def exact_polynomials(values, degree):
    """Gram-Schmidt on the powers, in fractions."""
    x, basis = np.array([Fraction(value) for value in values]), []
    for k in range(degree + 1):
        basis.append(x**k - sum((x**k @ q) / (q @ q) * q for q in basis))
    return np.array(
        [np.sign(q) * (q * q / (q @ q)).astype(float) ** 0.5 for q in basis[1:]], float
    ).T


@pytest.mark.parametrize("size", [None, 1, 7])
@pytest.mark.parametrize(
    ("offset", "unit"), [(0, 1), (1.7e9, 1), (1e15, 64), (0, 1e-200), (0, 1e200)]
)
def test_bases_keep_their_digits_in_any_units_and_batches(offset, unit, size):
    x = offset + unit * np.sort(np.random.default_rng(2).exponential(size=40).round(1))
    frame = {"y": x, "x": x}
    found = matrix(
        design_of("y ~ poly(x, 6) + scale(x)", frame, size=size).encode(batch(frame)).rows
    )
    exact = exact_polynomials(x, 6)
    np.testing.assert_allclose(found[:, :6], exact, atol=1e-13, rtol=0)
    np.testing.assert_allclose(found[:, 6], exact[:, 0] * 39**0.5, atol=1e-14, rtol=0)


def test_a_constant_column_can_be_centred_but_not_scaled():
    frame = {"y": [1, 2, 3], "x": [0.1] * 3}
    assert columns_of("y ~ center(x)", frame, size=2) == {"center(x)": [0, 0, 0]}
    with pytest.raises(GramfitError, match="values that differ"):
        design_of("y ~ scale(x)", frame, size=2)


@pytest.mark.parametrize("size", [1, 2, 3, 11])
def test_any_batch_split_gives_the_same_levels(size):
    frame = grouped([None, None, *"ccbbcbcbcb", "a"]).with_columns(k=pl.col("y") % 3)
    text = "y ~ g * factor(k) + cut(y, 4)"
    assert design_of(text, frame, size=size) == design_of(text, frame)


@pytest.mark.parametrize("terms", ["g * x", "0 + g", "g:factor(x)", "poly(x, 2):g + factor(x)"])
def test_extending_adds_columns_in_which_old_rows_are_zero(terms):
    old = pl.DataFrame({"y": [1, 2, 3, 4], "x": [2, 4, 6, 2], "g": list("bdbd")})
    more = pl.DataFrame({"y": [1, 2, 3], "x": [1, 5, 2], "g": list("acd")})
    design = design_of(f"y ~ {terms}", old)
    wider, positions = with_new_levels(design, FrameTable(more, size=2))
    assert wider.constants == design.constants and len(wider.names) > len(design.names)
    expected = np.zeros((4, len(wider.names)))
    expected[:, positions] = matrix(design.encode(batch(old)).rows)
    assert (matrix(wider.encode(batch(old)).rows) == expected).all()
    assert wider.encode(batch(more)).rows.size == 3


def test_extending_keeps_the_reference_and_the_order():
    def extended(old, more):
        return with_new_levels(design_of("y ~ g", old), FrameTable(more))[0].names

    assert extended(grouped(list("bd")), grouped(list("ac"))) == ("g[a]", "g[c]", "g[d]")
    assert extended(grouped(list("bd")), grouped([], pl.String)) == ("g[d]",)
    order = pl.Enum(list("dcba"))
    assert extended(grouped(list("db"), order), grouped(["c"], order)) == ("g[c]", "g[b]")
    assert extended(grouped(list("dcb"), order), grouped(["a"])) == ("g[c]", "g[b]", "g[a]")


def test_a_column_compared_with_text_stays_text(tmp_path):
    path = tmp_path / "loans.csv"
    rows = [f"{i * i % 7},{i},{36 if i % 3 else 60} months" for i in range(12)]
    path.write_text("\n".join(["y,x,term", *rows]))
    assert gf.lm("y ~ x", path, where="term == '36 months'").n == 8
    assert gf.lm("y ~ x", path, where="term %in% c('60 months')").n == 4
    assert gf.lm("y ~ I('36 months' != term)", path).predict(path).shape == (12,)


def test_comparing_a_predictor_with_text_does_not_make_it_a_factor():
    for text in ("y ~ age", "y ~ .", "y ~ I(log(age) == 'a')"):
        assert parse(text, "age != 'unknown'").factor_columns == ()
