"""Text files and workbooks, whose cells have no types until we decide them."""
