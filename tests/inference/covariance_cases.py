"""For each covariance estimator, the arguments that ask for it here and in statsmodels."""

ERRORS = {
    "classical": ({}, {}),
    **{kind: ({"errors": kind}, {"cov_type": kind}) for kind in ("HC0", "HC1", "HC2", "HC3")},
    "HAC": ({"errors": "HAC", "lags": 7}, {"cov_type": "HAC", "cov_kwds": {"maxlags": 7}}),
    "clustered": ({"cluster": "firm"}, {"cov_type": "cluster"}),
}


def peer_fit(peer, errors, firms):
    ours, theirs = ERRORS[errors]
    groups = {"cov_kwds": {"groups": firms}} if "cluster" in ours else {}
    return peer.fit(use_t=True, **theirs, **groups)
