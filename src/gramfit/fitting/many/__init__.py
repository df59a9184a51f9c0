"""Many fits of one design, by group or in windows, on the solver of a single fit."""
