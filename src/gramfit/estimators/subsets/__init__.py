"""Choosing among a model's terms by AIC or BIC, from its moments alone."""
