"""What users call is documented in NumPy's style, and the examples run."""

import doctest
import inspect
import re
import shutil
from pathlib import Path

import pytest

import gramfit as gf
from gramfit import api, sklearn

EXAMPLES = Path(__file__).parent.parent / "examples"
MEMBERS = {f"Model.{k}": v for k, v in vars(gf.Model).items() if not k.startswith("_")}
FUNCTIONS = {
    **{
        name: getattr(gf, name)
        for name in gf.__all__
        if getattr(gf, name).__module__ == api.__name__
    },
    **{name: member for name, member in MEMBERS.items() if inspect.isfunction(member)},
    **{name: getattr(sklearn.Ridge, name) for name in ("partial_fit", "predict", "score")},
    **{f"{kind.__name__}.fit": kind.fit for kind in (sklearn.Ridge, sklearn.Lasso)},
}
ESTIMATORS = {name: getattr(sklearn, name) for name in sklearn.__all__}
CALLABLES = {**FUNCTIONS, **ESTIMATORS}
WITH_EXAMPLES = {**CALLABLES, "Model": gf.Model}


def section(function, heading):
    found = re.search(rf"^{heading}\n-+\n(.*?)(\n\n|\Z)", inspect.getdoc(function), re.S | re.M)
    return found[1] if found else ""


def test_every_member_of_a_model_has_a_docstring():
    assert [name for name, member in MEMBERS.items() if not member.__doc__] == []


@pytest.mark.parametrize("name", CALLABLES)
def test_the_parameters_and_what_is_returned_are_described(name):
    signature = inspect.signature(CALLABLES[name])
    entries = re.findall(r"^\S[^:\n]*", section(CALLABLES[name], "Parameters"), re.M)
    assert set(re.findall(r"\w+", " ".join(entries))) == signature.parameters.keys() - {"self"}
    returns = signature.return_annotation not in (None, "None")
    assert bool(section(CALLABLES[name], "Returns")) == returns


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_the_example_gives_what_it_shows(name, tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(WITH_EXAMPLES[name])
    example = doctest.DocTestParser().get_doctest(text, {"gf": gf}, name, None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert attempted and not failed
