# Makes panel.csv, and records fixest's answers on it. Run it in this folder, with fixest 0.14.
library(fixest)
set.seed(14)
n <- 400
panel <- data.frame(worker = rep(1:50, each = 8), year = rep(2001:2008, 50))
panel$firm <- (panel$worker %/% 4 + sample(0:3, n, TRUE)) %% 14
panel$industry <- c("mining", "retail", "steel")[panel$firm %% 3 + 1]
panel$town <- panel$worker %% 9
panel$shift <- sample(11, n, TRUE)
panel$w <- round(runif(n, 0.2, 5), 2)
panel$x1 <- round(rnorm(n) + panel$firm / 5, 3)
panel$x2 <- round(rnorm(n) + panel$worker / 20, 3)
panel$z <- round(rnorm(n), 3)
panel$p <- round(panel$z + rnorm(n), 3)
noise <- rnorm(n) * (1 + abs(panel$x1)) + rnorm(11)[panel$shift] * panel$x1
panel$y <- round(with(panel, x1 - x2 / 2 + p + sin(worker) + cos(firm) + year / 9) + noise, 3)
panel <- panel[sample(n, 360), ]
# Singletons, the second of which is one only once the first is gone.
panel[1:3, c("worker", "firm")] <- list(c(90, 91, 91), c(70, 70, 3))
panel$year[1:3] <- 2001:2003
panel$town[1:3] <- 0
write.csv(panel, "panel.csv", row.names = FALSE, quote = FALSE)

formulas <- c(
  "y ~ x1 + x2 | worker", "y ~ x1 + x2 | worker + firm", "y ~ x1 + x2 | year + firm + worker",
  "y ~ x1 + x2 | worker + industry^year", "y ~ x1 | worker + year | p ~ z"
)
kinds <- list(
  list(vcov = "iid", options = list(errors = "classical")),
  list(vcov = "hetero", options = list(errors = "HC1")),
  list(vcov = ~worker, options = list(cluster = "worker")),
  list(vcov = ~town, options = list(cluster = "town")),
  list(vcov = ~shift, options = list(cluster = "shift")),
  list(vcov = ~ worker + shift, options = list(cluster = c("worker", "shift"))),
  list(
    vcov = NW(2) ~ worker + year + ssc(K.adj = FALSE, G.adj = FALSE),
    options = list(errors = "HAC", lags = 2, unit = "worker", time = "year")
  )
)
cases <- list()
for (formula in formulas) for (weighted in c(FALSE, TRUE)) for (kind in kinds) {
  fit <- feols(
    as.formula(formula), panel, weights = if (weighted) ~w, vcov = kind$vcov,
    fixef.tol = 1e-11, notes = FALSE
  )
  table <- coeftable(fit)
  if (!is.null(kind$options$lags)) { # our Newey-West has no correction, and tests on n - k df
    table[, 4] <- 2 * pt(-abs(table[, 3]), nobs(fit) - fit$nparams)
  }
  rownames(table) <- sub("^fit_", "", rownames(table))
  shares <- r2(fit, c("r2", "ar2", "wr2"))
  if (isTRUE(fit$is_iv)) { # fixest's R² is the second stage's; ours has the real regressors
    rows <- panel[obs(fit), ]
    w <- if (weighted) rows$w else rep(1, nrow(rows))
    left <- function(model) sum(w * resid(fit)^2) / deviance(lm(model, rows, weights = w))
    adjustment <- (nobs(fit) - 1) / (nobs(fit) - fit$nparams)
    rows$w <- w
    shares <- 1 - c(left(y ~ 1) * c(1, adjustment), left(y ~ factor(worker) + factor(year)))
  }
  cases[[length(cases) + 1]] <- list(
    formula = formula, options = c(kind$options, if (weighted) list(weights = "w")),
    names = rownames(table), coef = table[, 1], std_error = table[, 2], p_value = table[, 4],
    n = nobs(fit), df_resid = nobs(fit) - fit$nparams, r_squared = shares[[1]],
    adj_r_squared = shares[[2]], within_r_squared = shares[[3]]
  )
}
lines <- sapply(cases, jsonlite::toJSON, auto_unbox = TRUE, digits = 13)
writeLines(lines, "fixest.jsonl")
