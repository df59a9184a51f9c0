"""What users call is documented in NumPy's style, and the examples run."""

import doctest
import inspect
import re
import shutil
from pathlib import Path

import pytest

import gramfit as gf
from gramfit import scratch, sklearn

EXAMPLES = Path(__file__).parent.parent / "examples"
MEMBERS = {f"Model.{k}": v for k, v in vars(gf.Model).items() if not k.startswith("_")}
PUBLIC = {
    **{
        f"{module.__name__}.{name}": getattr(module, name)
        for module in (gf, scratch, sklearn)
        for name in module.__all__
    },
    **{name: member for name, member in MEMBERS.items() if inspect.isfunction(member)},
    **{name: getattr(sklearn.Ridge, name) for name in ("partial_fit", "predict", "score")},
    **{f"{kind.__name__}.path": kind.path for kind in (sklearn.ElasticNet, sklearn.LassoCV)},
    **{f"{name}.fit": getattr(sklearn, name).fit for name in sklearn.__all__},
}
NOT_CALLED_BY_USERS = gf.Model, gf.GramfitError, gf.GramfitWarning
CALLABLES = {name: each for name, each in PUBLIC.items() if each not in NOT_CALLED_BY_USERS}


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
    returns = not inspect.isclass(CALLABLES[name]) and signature.return_annotation not in (
        None,
        "None",
    )
    assert bool(section(CALLABLES[name], "Returns")) == returns


@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_gives_what_it_shows(name, tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(PUBLIC[name])
    names = {"gf": gf, "scratch": scratch}
    example = doctest.DocTestParser().get_doctest(text, names, name, None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert attempted and not failed
