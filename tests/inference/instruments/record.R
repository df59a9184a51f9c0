# Run in this folder. `Rscript record.R aer` writes firms.csv and aer.json, with AER and sandwich.
# `Rscript record.R fixest` then writes fixest.json, with fixest 0.14.
peer <- commandArgs(TRUE)[1]

if (peer == "aer") {
  set.seed(14)
  d <- expand.grid(year = 2001:2012, firm = 1:25)
  n <- nrow(d)
  firm <- rnorm(25)[d$firm]
  year <- rnorm(12)[d$year - 2000]
  shock <- rnorm(n) + rnorm(25)[d$firm] * rnorm(12)[d$year - 2000]
  d$state <- (d$firm + sample(0:1, n, TRUE) * 3) %% 14
  d$zone <- sample(c("east", "north", "west"), n, TRUE)
  d$w <- round(runif(n, 0.3, 3), 2)
  d$x <- round(rnorm(n) + firm + year / 2, 3)
  d$tax <- round(rnorm(n) + firm / 2 + year / 2, 3)
  d$cost <- round(rnorm(n) + firm / 3 + year / 2, 3)
  d$price <- round(2 * d$tax + d$cost + d$x / 2 + shock + rnorm(n), 3)
  d$wage <- round(2 * d$cost - d$tax + 2 * (d$zone == "west") + shock / 2 + rnorm(n), 3)
  d$size <- ifelse(3 * d$tax + shock + rnorm(n) > 0, "large", "small")
  d$y <- round(d$x - d$price + d$wage / 2 + firm + year + shock * (1 + abs(d$x) / 2), 3)
  write.csv(d[sample(n, n - 30), ], "firms.csv", row.names = FALSE, quote = FALSE)  # with gaps
}
d <- read.csv("firms.csv")
lines <- character()
numbers <- function(x) paste0("[", paste(ifelse(is.na(x), "NaN", sprintf("%.13g", x)), collapse = ", "), "]")
record <- function(formula, weights, errors, ...) {
  values <- list(...)
  lines <<- c(lines, sprintf(
    '{"formula": "%s", "weights": %s, "errors": "%s", %s}', formula, tolower(weights), errors,
    paste0('"', names(values), '": ', sapply(values, numbers), collapse = ", ")
  ))
}

if (peer == "aer") {
  suppressMessages(library(AER))
  kinds <- list(
    classical = function(m) vcov(m),
    HC0 = function(m) vcovHC(m, type = "HC0"), HC1 = function(m) vcovHC(m, type = "HC1"),
    HC2 = function(m) vcovHC(m, type = "HC2"), HC3 = function(m) vcovHC(m, type = "HC3"),
    HAC = function(m) NeweyWest(m, lag = 3, prewhite = FALSE),
    firm = function(m) vcovCL(m, cluster = d$firm, type = "HC1")
  )
  models <- list(
    "y ~ x | price ~ tax + cost" = y ~ x + price | x + tax + cost,
    "y ~ x | price + wage ~ tax + cost + zone" = y ~ x + price + wage | x + tax + cost + zone,
    "y ~ x + zone | size ~ tax" = y ~ x + zone + size | x + zone + tax,
    "y ~ 0 + x | price ~ tax + cost" = y ~ 0 + x + price | 0 + x + tax + cost
  )
  for (name in names(models)) for (weighted in c(FALSE, TRUE)) {
    m <- if (weighted) ivreg(models[[name]], data = d, weights = w) else ivreg(models[[name]], data = d)
    for (kind in names(kinds)) {
      if (weighted && kind %in% c("HC2", "HC3")) next  # AER's leverages leave the weights out
      s <- summary(m, vcov. = kinds[[kind]], diagnostics = TRUE)
      tests <- s$diagnostics[, "statistic"]
      # Its Sargan statistic is always classical, and is centred even without an intercept.
      if (kind != "classical" || grepl("0 +", name, fixed = TRUE)) tests <- head(tests, -1)
      tests <- tests[!is.na(tests)]
      record(name, weighted, kind, coef = coef(m), std_error = s$coefficients[, 2], tests = tests,
             fit = c(s$sigma, s$r.squared, s$adj.r.squared, s$waldtest[1]))
    }
  }
} else {
  library(fixest)
  plain <- ssc(K.adj = FALSE, G.adj = FALSE)
  kinds <- list(
    classical = "iid", HC1 = "hetero", firm = ~firm, state = ~state, "firm year" = ~ firm + year,
    "firm year state" = ~ firm + year + state, panel = NW(3) ~ firm + year
  )
  # fixest repairs an indefinite covariance in the data's units. Do it in orthonormal columns.
  covariance <- function(m, kind) {
    v <- vcov(m, kinds[[kind]], ssc = if (kind == "panel") plain else ssc(), vcov_fix = FALSE)
    root <- t(chol(vcov(m, "iid")))
    e <- eigen(solve(root, t(solve(root, v))), symmetric = TRUE)
    if (min(e$values) > 0) return(v)
    structure(tcrossprod(root %*% e$vectors %*% diag(sqrt(pmax(e$values, 0)))), repaired = TRUE)
  }
  for (name in c(
    "y ~ x + price", "y ~ x + price | firm + year", "y ~ x | price ~ tax + cost",
    "y ~ x | firm | price ~ tax + cost", "y ~ x | firm + year | price + wage ~ tax + cost + zone"
  )) for (weighted in c(FALSE, TRUE)) for (kind in names(kinds)) {
    m <- feols(as.formula(name), d, weights = if (weighted) ~w, fixef.tol = 1e-11)
    order <- order(startsWith(names(coef(m)), "fit_"))
    first <- sapply(m$iv_first_stage, function(stage) {
      at <- grep("tax|cost|zone", names(coef(stage)))
      b <- coef(stage)[at]
      v <- covariance(stage, kind)[at, at]
      if (rcond(v) > 1e-12) b %*% solve(v, b) / length(at) else NA  # a repair can leave it singular
    })
    tests <- if (length(first) && kind == "classical") c(first, m$iv_wh$stat) else first
    if (kind == "classical" && !weighted) tests <- c(tests, m$iv_sargan$stat)  # weighted, it can be negative
    v <- covariance(m, kind)
    p <- if (kind != "panel" && is.null(attr(v, "repaired"))) pvalue(m, vcov = kinds[[kind]])
    record(name, weighted, kind, coef = coef(m)[order], std_error = sqrt(diag(v))[order],
           p_value = as.numeric(p[order]), tests = as.numeric(tests))
  }
}
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), paste0(peer, ".json"))
