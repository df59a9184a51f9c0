"""Faults that show only in whole processes: processors, forks, signals, pipes and full disks."""

import os
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import gramfit as gf
from gramfit.kernels.processor import PROCESSORS, is_available

HOUSES = Path(__file__).parent.parent / "examples" / "houses.csv"
GRAMFIT = [sys.executable, "-m", "gramfit"]
FIT = "import gramfit as gf; print(gf.fit(*gf.simulate(3000, 140)[:2]).std_error.tolist())"


def start(*command, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.Popen([str(word) for word in command], **options)


def python(code, **options):
    process = start(sys.executable, "-c", code, **options)
    output, errors = process.communicate(timeout=200)
    assert process.returncode == 0, errors
    return output


@pytest.mark.parametrize("processor", PROCESSORS, ids=lambda processor: processor.name)
def test_each_class_of_processor_gives_the_same_bits_without_numba(processor):
    if not is_available(processor):
        pytest.skip("this machine can't run it")
    code = f"{FIT}; import sys; print(gf.kernels.LANES, 'numba' in sys.modules)"
    expected = gf.fit(*gf.simulate(3000, 140)[:2]).std_error.tolist()
    output = python(code, env=os.environ | {"GRAMFIT_PROCESSOR": processor.name})
    assert output == f"{expected}\n{processor.lanes} False\n"


def test_an_unknown_class_of_processor_is_refused():
    command = *GRAMFIT, "fit", "price ~ area", HOUSES
    errors = start(*command, env=os.environ | {"GRAMFIT_PROCESSOR": "z80"}).communicate()[1]
    assert "plain, or unset it" in errors and "Traceback" not in errors


@pytest.mark.skipif(len(PROCESSORS) == 1, reason="this platform has one class")
def test_a_class_that_the_machine_lacks_is_never_run():
    bare = "import llvmlite.binding as llvm; llvm.get_host_cpu_features = dict; "
    environment = os.environ | {"GRAMFIT_PROCESSOR": ""}
    chosen = "from gramfit.kernels.processor import PROCESSOR; print(PROCESSOR.name)"
    assert python(bare + chosen, env=environment) == "plain\n"
    forced = start(sys.executable, "-c", bare + FIT, env=os.environ | {"GRAMFIT_PROCESSOR": "avx2"})
    assert "this machine can't run" in forced.communicate()[1] and forced.returncode == 1


def test_fits_from_several_threads():
    problems = [gf.simulate(100_000, 8, seed=seed)[:2] for seed in range(4)]

    def fit(problem):
        return gf.fit(*problem, errors="HC3").std_error.tolist()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(fit, problems * 4)) == list(map(fit, problems)) * 4


def test_a_fit_after_fork():
    code = """
import os, signal, gramfit as gf
X, y, _ = gf.simulate(200_000, 10)
before = gf.fit(X, y).coef.tolist()
if os.fork() == 0:
    signal.alarm(30)
    os._exit(7 if gf.fit(X, y).coef.tolist() == before else 1)
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert python(code, env=os.environ | {"NUMBA_NUM_THREADS": "2"}) == "7\n"


def test_a_forked_worker_does_what_it_can_and_names_spawn_for_the_rest():
    code = f"""
import multiprocessing, gramfit as gf
x, y = [1, 2, 3, 4, 5], [3, 2, 6, 5, 9]
FITS = [
    lambda: gf.fit(x, y).coef[1],
    lambda: gf.lm("y ~ x", dict(x=x, y=y)).coef[1],
    lambda: gf.lm("price ~ area", {str(HOUSES)!r}).coef[1],
    lambda: gf.lm_by("y ~ x", dict(x=x, y=y, g=["a"] * 5), "g")["estimate"][1],
    lambda: gf.fit(x, y, cluster=["a", "b", "a", "b", "c"]).coef[1],
]
def attempt(at):
    try:
        return "right" if FITS[at]() == expected[at] else "wrong"
    except gf.GramfitError as error:
        return "spawn" if "'spawn'" in str(error) else "wrong"
expected = [fit() for fit in FITS]
with multiprocessing.get_context("fork").Pool(len(FITS)) as pool:
    print(*pool.map_async(attempt, range(len(FITS)), 1).get(60))
"""
    outcomes = python(code).split()
    assert outcomes[:2] == ["right", "right"]
    assert len(outcomes) == 5 and set(outcomes) <= {"right", "spawn"}


def test_only_what_is_needed_is_imported():
    code = """
import sys, gramfit as gf, gramfit.cli
print('numpy' in sys.modules)
gf.fit([1, 2, 3], [1, 3, 2]).coef
print([name for name in ('polars', 'pandas', 'scipy.special', 'matplotlib') if name in sys.modules])
"""
    assert python(code) == "False\n[]\n"


def test_a_closed_pipe_ends_quietly():
    process = start(*GRAMFIT, "simulate", "--rows", 10**9)
    assert process.stdout.readline().startswith("x1,")
    process.stdout.close()
    assert process.wait(30) == 128 + signal.SIGPIPE
    assert process.stderr.read() == ""


def test_ctrl_c_leaves_no_file(tmp_path):
    process = start(
        *GRAMFIT, "simulate", "--rows", 10**9, "--output", tmp_path / "data.csv",
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )  # fmt: skip
    while process.poll() is None and not any(path.stat().st_size for path in tmp_path.iterdir()):
        pass
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=30)[1].split() == ["Aborted!"]
    assert not list(tmp_path.iterdir())


def test_a_full_disk_keeps_the_old_model(tmp_path):
    (path := tmp_path / "model.json").write_text("old")
    process = start(
        *GRAMFIT, "fit", "price ~ area", HOUSES, "--save", path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )  # fmt: skip
    assert process.communicate()[1].startswith("Error: Can't write")
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_standard_output_is_one_message():
    with open("/dev/full", "w") as full:
        process = start(*GRAMFIT, "simulate", stdout=full)
    errors = process.communicate()[1]
    assert process.returncode == 1 and "No space left" in errors and errors.count("\n") == 1


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_input_past_each_limit_is_refused_under_a_memory_cap():
    code = """
import resource, numpy as np, gramfit as gf
from scipy import sparse
small = {f"x{j}": np.arange(3.0) for j in range(60)} | {"y": np.arange(3.0)}
ids = {"y": np.arange(300_000.0), "id": np.arange(300_000), "a": np.arange(300_000) % 900}
gf.lm("y ~ x1", small)
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
for attempt in (
    lambda: gf.fit(np.broadcast_to(1.0, (10**6, 10**6)), np.ones(10**6)),
    lambda: gf.fit(sparse.csr_array((3, 10**9)), [1, 2, 3]),
    lambda: gf.lm("y ~ .^30", small),
    lambda: gf.lm("y ~ " + "(" * 10**5 + "x1" + ")" * 10**5, small),
    lambda: gf.lm("y ~ x1" + " + x1" * 10**6, small),
    lambda: gf.lm("y ~ poly(x1, 1000000000)", small),
    lambda: gf.lm("y ~ cut(x1, 1000000000)", small),
    lambda: gf.lm("y ~ factor(id)", ids),
    lambda: gf.lm("y ~ factor(a) * factor(a + 1) * factor(a + 2)", ids),
    lambda: gf.lm("y ~ a", ids, errors="HAC", lags=10**12),
    lambda: gf.simulate(10, 10**10),
):
    try:
        attempt()
    except gf.GramfitError:
        print("refused")
"""
    limits = {"NUMBA_NUM_THREADS": "2", "POLARS_MAX_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"}
    assert python(code, env=os.environ | limits).split() == ["refused"] * 11


def test_a_fit_in_a_thread_that_outlives_the_main_one():
    code = """
import threading, gramfit as gf
X, y, _ = gf.simulate(100_000, 10)
early = gf.fit(X, y).coef
def late():
    threading.main_thread().join()
    print((gf.fit(X, y).coef == early).all())
threading.Thread(target=late).start()
"""
    assert python(code) == "True\n"
