"""The saved form of a model, which docs/saved-models.md describes. Pickles hold it too."""
