"""Absorbed effects: a source's columns, each less its regression on some factors' dummies.

By the Frisch-Waugh-Lovell theorem, a fit to those residuals has the slopes and the residuals of the
fit with the dummies. A *cell* is a combination of levels, one from each factor.

`levels` numbers the keys, and `cells` collects their combinations and drops singletons. `rank`
counts the effects. `system` is their normal equations, which `solver` solves. `panel` reads rows
with their levels, `within` residualises them, and `stage` is what the pipeline calls.
"""
