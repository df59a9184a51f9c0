"""From a result to numbers, each named as in a textbook."""
