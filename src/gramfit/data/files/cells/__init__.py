"""From a column of text to values: count what its cells look like, choose a type, and convert."""
