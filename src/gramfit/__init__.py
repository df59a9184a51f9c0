"""Linear regression with every digit right."""

from gramfit.errors import GramfitError, GramfitWarning

__all__ = ["GramfitError", "GramfitWarning"]
