# Records R's model matrices for rows.csv. In this folder: Rscript record.R
invisible(Sys.setlocale("LC_COLLATE", "C"))
rows <- read.csv("rows.csv")
formulas <- c(
  "a * b * x", "0 + a * b", "0 + a:b", "a:b", "0 + x:a + b", "0 + x + x:a + x:b", "b:a + a",
  "a:x + a:b", "a:b + b:l", "a / b / x", "(a + b) / x", "a / (b + x)", "(a + b + x)^2 - a:b",
  "(a + x + u + l)^3", "a * b - a", "x:u:a + x:u", "0 + l + a", "l * x - 1", "-1 + x + 1",
  "x - 0", "a * (x - 1)", "(x + u):(a + b)", "u:x + x + u", "a * poly(x, 2)", "poly(x, 2):b",
  "poly(x, 2):a:poly(u, 2, raw = TRUE)", "poly(x, 1) + poly(log(u), 5)", "poly(scale(x), 2)",
  "scale(m) + scale(x)", "scale(x, scale = FALSE) + scale(u, center = FALSE)",
  "I(scale(x)^2) + scale(x * u)", "m + poly(x, 3)", "m + factor(k)", "cut(x, 3)",
  "cut(u * 1000, 4, right = FALSE)", "cut(k, c(1, 4, 10), include.lowest = TRUE)",
  "cut(x, c(-9, 0, 9), labels = c('low', 'high')) * b", "relevel(factor(a), ref = 'q') * x",
  "factor(k / 4)", "I(-x^2) + I(2^-u) + I(x - u - 1) + I(x / u * 2) + I(u**2^0.5)",
  "I(x > 0 & u < 2 | !l) + I(a != 'p') + I(k %in% c(1, 10))", "I((x > 0) * u) + I(l + 1)",
  "log2(u) + log10(u) + log1p(u) + exp(x) + abs(x) + sin(x) + cos(x) + sqrt(u)",
  ". - k", "m + (. - m - k - l - u)^2", "x * .")
# One weighted sum for each column pins its values without storing them all.
for (text in formulas) {
  X <- model.matrix(lm(as.formula(paste("y ~", text)), rows))
  sums <- sprintf("%.13g", colSums(X * sqrt(seq_len(nrow(X)))))
  cat(text, paste(colnames(X), collapse = ";"), paste(sums, collapse = ";"), sep = "\t",
      file = "matrices.tsv", append = text != formulas[1])
  cat("\n", file = "matrices.tsv", append = TRUE)
}
