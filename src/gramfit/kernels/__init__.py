"""All compiled code. Nothing here may use `fastmath`: the rounding errors are the point."""
