"""Ridge, the lasso and the elastic net, and their cross-validation."""
