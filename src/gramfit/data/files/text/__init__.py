"""Text files, from bytes (`decoding`) to records (`records`) to columns (`parsing`)."""
