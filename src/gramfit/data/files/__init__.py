"""Files on this machine. The cells of text files and workbooks have no types until we decide them.

1. `text` and `sheets` each open their format as a `raw.RawTable`, whose cells are text,
   unless Polars can parse them as the numbers that they start as.
2. Both ask `layout` where the table lies in the file: its header, its comments and its end.
3. `examining` asks `cells` what each column holds, and `typed` makes a table of the values.
4. `stacking` joins the tables of several files, such as those that `folders` finds.
"""
