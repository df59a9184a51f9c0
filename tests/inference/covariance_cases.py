"""For each covariance estimator, the arguments that ask for it here and in statsmodels."""

ERRORS = {
    "classical": ({}, {}),
    **{kind: ({"errors": kind}, {"cov_type": kind}) for kind in ("HC0", "HC1", "HC2", "HC3")},
    "HAC": ({"errors": "HAC", "lags": 7}, {"cov_type": "HAC", "cov_kwds": {"maxlags": 7}}),
    "clustered": ({"cluster": "firm"}, {"cov_type": "cluster"}),
}
# These need named columns, so arrays can't have them. Nor can frequency weights.
TABLE_ERRORS = {
    "panel HAC": (
        {"errors": "HAC", "lags": 2, "unit": "firm"},
        {"cov_type": "hac-panel", "cov_kwds": {"maxlags": 2, "use_correction": False}},
    ),
}


def peer_fit(peer, errors, firms):
    ours, theirs = (ERRORS | TABLE_ERRORS)[errors]
    if "unit" in ours:
        keywords = theirs["cov_kwds"] | {"groups": firms, "df_correction": False}
        return peer.fit(use_t=True, **theirs | {"cov_kwds": keywords})
    groups = {"cov_kwds": {"groups": firms}} if "cluster" in ours else {}
    return peer.fit(use_t=True, **theirs, **groups)
