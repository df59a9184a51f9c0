"""Saved models: whole round trips, and damaged files. saved/ has the released formats."""

import hashlib
import json
import pickle
import random
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import gramfit as gf

HOUSES = pl.read_csv(Path(__file__).parents[2] / "examples" / "houses.csv", try_parse_dates=True)
RICH = "log(price) ~ poly(area, 2) * district + scale(age) + cut(rooms, 2) + sold + I(2 * age)"
MODELS = {
    "formula": lambda: gf.lm(RICH, HOUSES[:90], "rooms", where="age > 1"),
    "clustered": lambda: gf.lm(RICH, HOUSES, cluster="rooms"),
    "HAC": lambda: gf.lm(RICH, HOUSES, "rooms", errors="HAC", weight_kind="frequency"),
    "instruments": lambda: gf.lm(
        "price ~ district | area ~ rooms + age", HOUSES, cluster=["rooms", "age"]
    ),
    "arrays": lambda: gf.fit(HOUSES[["area", "age"]], HOUSES["price"], intercept=False),
}


def with_checksum(document):
    text = json.dumps(document["model"], sort_keys=True, separators=(",", ":"))
    return json.dumps(document | {"sha256": hashlib.sha256(text.encode()).hexdigest()})


@pytest.mark.parametrize("kind", MODELS)
def test_a_loaded_model_is_the_same_to_the_bit(tmp_path, kind):
    model = MODELS[kind]()
    model.save(tmp_path / "model.json")
    for loaded in gf.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        assert loaded.summary().render("json") == model.summary().render("json")
        assert str(loaded) == str(model)
        assert loaded.predict_interval(HOUSES[:90]).equals(model.predict_interval(HOUSES[:90]))
        if kind == "formula":
            more = HOUSES[:90].with_columns(pl.col("district").replace("north", "east"))
            np.testing.assert_array_equal(loaded.update(more).coef, model.update(more).coef)


def test_the_file_holds_no_rows(tmp_path):
    gf.fit(*gf.simulate(100_000, 2)[:2]).save(tmp_path / "model.json")
    assert (tmp_path / "model.json").stat().st_size < 2000


def test_the_file_holds_no_value_of_any_row(tmp_path):
    rng = np.random.default_rng(0)
    rows = rng.normal([52.3, 0, 70_000], [0.1, 1, 5_000], (50, 3))
    gf.fit(rows[:, :2], rows[:, 2]).save(tmp_path / "model.json")
    saved = []
    json.loads((tmp_path / "model.json").read_text(), parse_float=lambda x: saved.append(float(x)))
    assert len(saved) > 40
    assert not np.isclose(abs(rows).reshape(-1, 1), np.abs(saved), 1e-9, 0).any()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-200], "cut short"),
        (lambda text: "", "isn't a model"),
        (lambda text: "price,area\n1,2\n", "isn't a model"),
        (lambda text: '{"a":' * 100_000, "damaged"),
        (lambda text: text.replace('"rows":120', '"rows":121'), "checksum"),
        (lambda text: text.replace('"format_version":2', '"format_version":3'), "newer gramfit"),
        (lambda text: text.replace('"format_version":2', '"format_version":"x"'), "damaged"),
    ],
)
def test_damage_is_reported(tmp_path, damage, message):
    path = tmp_path / "model.json"
    MODELS["arrays"]().save(path)
    path.write_text(damage(path.read_text()))
    with pytest.raises(gf.GramfitError, match=message):
        gf.load(path)


def test_a_missing_file_is_reported(tmp_path):
    with pytest.raises(gf.GramfitError, match="Can't read"):
        gf.load(tmp_path / "none.json")


@pytest.mark.parametrize("path", [None, 3, "a\0b"])
def test_what_is_no_path_is_refused(path):
    for use in gf.load, MODELS["arrays"]().save:
        with pytest.raises(gf.GramfitError, match="path of a file"):
            use(path)


@pytest.mark.parametrize(
    ("part", "name", "value", "message"),
    [
        *[
            ("options", "covariance", {"name": "clustered", "clusters": each}, "count of clusters")
            for each in ([], [-1], [1], [121], [10**30], [5, 5])
        ],
        ("options", "covariance", {"name": "HAC"}, "count of lags"),
        ("options", "covariance", {"name": "classical"}, "kind of errors"),
        ("options", "covariance", {"name": "HC9"}, "kind of errors"),
        ("moments", "epsilon", [3.0, 0.0, 0.0], "epsilon"),
    ],
)
def test_impossible_values_are_refused(tmp_path, part, name, value, message):
    path = tmp_path / "model.json"
    gf.lm("price ~ area", HOUSES, cluster="rooms").save(path)
    document = json.loads(path.read_text())
    document["model"][part][name] = value
    path.write_text(with_checksum(document))
    with pytest.raises(gf.GramfitError, match=message):
        gf.load(path)


def mutate(rng, node):
    """Replace or remove one value, somewhere in a JSON document."""
    key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
    if isinstance(node[key], dict | list) and node[key] and rng.random() < 0.8:
        mutate(rng, node[key])
    elif rng.random() < 0.2:
        del node[key]
    else:
        node[key] = rng.choice([None, True, -1, 0, 3, 10**30, -2.5, 1e308, "", "x", [], [[1]], {}])


def forged(rng, text):
    """A damaged model under a right checksum, which only the checks on its parts can catch."""
    document = json.loads(text)
    mutate(rng, document["model"])
    return with_checksum(document)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", MODELS)
def test_forged_files_give_only_our_errors(tmp_path, kind):
    path, rng, refused = tmp_path / "model.json", random.Random(0), 0
    MODELS[kind]().save(path)
    text = path.read_text()
    for _ in range(120):
        path.write_text(forged(rng, text))
        try:
            model = gf.load(path)
            str(model), model.predict(HOUSES[:5])
        except gf.GramfitError:
            refused += 1
    assert refused > 40


@pytest.mark.parametrize(
    ("option", "row"),
    [
        ({"totals": "keep"}, "Total,435,1305"),
        ({"codes": "keep"}, "z,-999,4"),
        ({"comments": "keep"}, "#z,7,4"),
    ],
)
def test_a_model_scores_the_file_that_it_was_fitted_to(tmp_path, option, row):
    file = tmp_path / "rows.csv"
    file.write_text("\n".join(["id,x,y", *(f"r{i},{i},{7 * i % 30 * 3}" for i in range(30)), row]))
    gf.lm("y ~ x", file, **option).save(tmp_path / "model.json")
    model = gf.load(tmp_path / "model.json")
    assert model.n == 31 and model.update(file).n == 62
    assert model.score(file).r_squared == pytest.approx(model.r_squared)
    assert len(model.predict({"x": [1.0]})) == 1  # a frame, which takes no such option


def test_a_figure_beyond_float64_is_named_and_nothing_is_written(tmp_path):
    x, y = np.random.default_rng(0).normal(size=(2, 20))
    with pytest.raises(gf.GramfitError, match="can't be saved"):
        gf.fit(x, 1e300 * y, weights=np.full(20, 1e90)).save(tmp_path / "model.json")
    assert not list(tmp_path.iterdir())
