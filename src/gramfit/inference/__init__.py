"""From a result to statistics, each named as in a textbook."""
