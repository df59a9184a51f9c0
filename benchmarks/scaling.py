"""What ten times the rows costs, and the algorithms on lists. Neither has a peer."""

from functools import partial

from harness import ms, seconds
from samples import table

import gramfit as gf
from gramfit import scratch

ROWS = 1_000_000  # too many for the cache, like ten times as many


def calls(rows):
    frame, formula = table(rows, 5, 20)
    plain = formula.removesuffix(" + g")
    X, y, _ = gf.simulate(rows, 10)
    return {
        "`fit`": partial(gf.fit, X, y),
        "`fit` with HC3": partial(gf.fit, X, y, errors="HC3"),
        "Cross-validated lasso": partial(gf.fit, X, y, method=gf.Lasso()),
        "`predict`": partial(gf.fit(X, y).predict, X),
        "`lm` with a factor": partial(gf.lm, formula, frame),
        "`lm_by`": partial(gf.lm_by, plain, frame, "g"),
        "`lm_rolling`": partial(gf.lm_rolling, plain, frame, 250),
    }


def main():
    print(f"\n## Ten times the rows\n\n| Call | {ROWS:,} rows | {10 * ROWS:,} rows | Growth |")
    print("|---|--:|--:|--:|")
    few, many = calls(ROWS), calls(10 * ROWS)
    for name in few:
        short, long = seconds(few[name]), seconds(many[name])
        print(f"| {name} | {ms(short)} | {ms(long)} | {long / short:.1f} |", flush=True)
    X, y, _ = scratch.simulate(1_000, 10)
    elapsed = seconds(partial(scratch.normal_equation, X, y))
    print(f"\n`scratch.normal_equation` takes {ms(elapsed)} at 1,000 x 10.")


if __name__ == "__main__":
    main()
