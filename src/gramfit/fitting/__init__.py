"""The one pipeline from a source to a result, and many fits at once."""
