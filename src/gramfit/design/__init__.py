"""Which columns a model has, and how a batch becomes them: from arrays or by a formula."""
