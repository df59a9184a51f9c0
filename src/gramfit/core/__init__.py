"""What every layer shares: errors, checks of arguments, batches of rows, and threads."""
