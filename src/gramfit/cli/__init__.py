"""The command line. Commands import what they need when they run, so that `--help` is instant."""

import atexit
import gc

import click

from gramfit.cli.fit import fit
from gramfit.cli.predict import predict
from gramfit.cli.show import show
from gramfit.cli.simulate import simulate


@click.group(
    commands=[fit, predict, show, simulate],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="gramfit")
def main() -> None:
    """Linear regression with every digit right, on files of any size.

    \b
    gramfit fit "log(price) ~ area + district" houses.csv --save model.json
    gramfit show model.json --anova 2
    gramfit predict model.json new.csv --interval prediction
    """
    # Searching the libraries' objects for garbage, as they load and at exit, is a quarter of a run.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
