# Writes panel.csv and models.json. Run it from this folder, with R 4.5 and fixest 0.14.
library(splines)
library(fixest)
set.seed(15)

rows <- expand.grid(year = 2001:2012, firm = paste0("f", 1:9), stringsAsFactors = FALSE)
rows <- rows[sample(nrow(rows), 92), ]  # shuffled, and with gaps
n <- nrow(rows)
rows$x <- round(rgamma(n, 3), 3)
rows$z <- round(rnorm(n), 3)
rows$h <- round(runif(n, 0.5, 3), 2)
rows$tied <- pmax(0, round(rnorm(n, 0.2), 2))
rows$g <- sample(c("a", "b", "c"), n, TRUE, c(0.5, 0.3, 0.2))
rows$y <- round(sin(rows$x) + rows$z + (rows$g == "b") + rnorm(n) * sqrt(rows$h) / 2, 3)
rows$x[c(4, 30)] <- NA
rows$y[c(9, 51)] <- NA
rows$h[17] <- NA
write.csv(rows, "panel.csv", row.names = FALSE, na = "", quote = FALSE)

new <- data.frame(
  x = c(-2, 0.1, 2.5, 7, 15), z = c(-4, -1, 0, 1, 4), h = 1:5, tied = c(-1, 0, 0.01, 1, 5),
  g = c("a", "b", "c", "a", "c")
)

formulas <- c(
  "y ~ ns(x, 2)", "y ~ ns(x, 3)", "y ~ ns(x, df = 4) + z", "y ~ ns(x, 7)", "y ~ ns(z, 3) * g",
  "y ~ 0 + ns(x, 2, intercept = TRUE)", "y ~ 0 + ns(x, 5, intercept = TRUE)",
  "y ~ ns(x, knots = c(4, 2))", "y ~ ns(x, 4, Boundary.knots = c(1, 6))",
  "y ~ ns(x, knots = 3, Boundary.knots = c(1, 6))", "y ~ ns(tied, 4)",
  "y ~ bs(x)", "y ~ bs(x, 6)", "y ~ bs(x, knots = c(2, 4), degree = 1)", "y ~ bs(tied, 6)",
  "y ~ 0 + bs(x, 5, degree = 2, intercept = TRUE)", "y ~ bs(x, 5, Boundary.knots = c(1, 6))",
  "y ~ x + offset(z)", "y ~ g + offset(log(h)) + offset(2 * z)", "y ~ 0 + x + offset(z)",
  'y ~ x * factor(g, contrasts = "sum")',
  "y ~ round(x, 2) + round(z, 1) + I(z %% 0.7) + pmin(x, 2 * h) + asinh(z) + sin(2 * pi * x)"
)
models <- lapply(formulas, function(text) {
  is_summed <- grepl("contrasts", text)
  formula <- as.formula(sub('factor(g, contrasts = "sum")', "g", text, fixed = TRUE))
  fit <- lm(formula, rows, weights = 1 / h, contrasts = if (is_summed) list(g = "contr.sum"))
  s <- summary(fit)
  bounds <- suppressWarnings(predict(fit, new, interval = "prediction", weights = 1 / new$h))
  list(
    formula = text, n = nobs(fit), coef = unname(coef(fit)),
    std_error = unname(s$coefficients[, 2]), r_squared = s$r.squared,
    f_value = unname(s$fstatistic[1]), fitted = unname(head(fitted(fit), 3)),
    fit = unname(bounds[, "fit"]), high = unname(bounds[, "upr"])
  )
})

shifts <- c(
  "y ~ lag(x) + lag(z, 2)" = "y ~ l(x, 1) + l(z, 2)",
  "y ~ lag(y) + lead(x) + diff(z)" = "y ~ l(y, 1) + f(x, 1) + d(z, 1)",
  "diff(y) ~ diff(log(x), 2) + lag(z, -1)" = "d(y, 1) ~ d(log_x, 2) + f(z, 1)"
)
rows$log_x <- log(rows$x)
panels <- lapply(names(shifts), function(text) {
  fit <- feols(as.formula(shifts[[text]]), rows, panel.id = ~ firm + year, vcov = "iid",
               weights = ~ (year != 2005) / h, notes = FALSE)  # the year stays for its lags
  list(formula = text, n = nobs(fit), coef = unname(coef(fit)), std_error = unname(se(fit)))
})

numbers <- function(x) paste(sprintf("%.15g", x), collapse = ", ")
as_json <- function(record) {
  values <- vapply(record, function(v) {
    if (is.character(v)) deparse(v, width.cutoff = 500) else paste0("[", numbers(v), "]")
  }, "")
  paste0("{", paste0('"', names(record), '": ', values, collapse = ", "), "}")
}
lines <- function(records) paste(vapply(records, as_json, ""), collapse = ",\n")
cat('{"models": [\n', lines(models), '\n], "panels": [\n', lines(panels), "\n]}\n",
    sep = "", file = "models.json")
