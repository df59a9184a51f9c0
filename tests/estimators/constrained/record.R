# Records quadprog's answers, and those of lm() on substituted columns, in answers.json.
# Run it in this folder: Rscript record.R
library(quadprog)
library(sandwich)
set.seed(1)
n <- 60
market <- rnorm(n)
d <- as.data.frame(round(sapply(1:6, function(j) market + rnorm(n)), 3))
names(d) <- letters[1:6]
d$y <- round(0.2 + as.matrix(d) %*% c(0.7, 0.5, -0.3, 0.1, 0, 0.2) + rnorm(n, sd = 0.3), 3)[, 1]
d$w <- round(runif(n, 0.5, 2), 2)
d$firm <- rep(1:12, 5)
write.csv(d, "returns.csv", row.names = FALSE)

X <- model.matrix(y ~ a + b + c + d + e + f, d)
slopes <- diag(7)[-1, ]
ones <- c(0, rep(1, 6))
qp <- function(A, bounds, equalities) {
  solve.QP(crossprod(X, d$w * X), crossprod(X, d$w * d$y), t(A), bounds, equalities)$solution
}
quadprog <- list(
  long_only = qp(rbind(ones, slopes), c(1, rep(0, 6)), 1),
  capped = qp(rbind(ones, slopes, -slopes), c(1, rep(0.05, 6), rep(-0.3, 6)), 1),
  ordered = qp(slopes[-6, ] - slopes[-1, ], rep(0, 5), 0),
  mixed = qp(
    rbind(c(1, 2, 0, 0, 0, 0, 0), c(0, 0, -1, 0, -1, 0, 0), c(0, 0, 0, 3, 0, -1, 0)),
    c(1, -0.4, 0.1), 1
  )
)

# a + b = 1, c = 2 * d and f = 0.25
fit <- lm(I(y - b - 0.25 * f) ~ I(a - b) + I(2 * c + d) + e, d, weights = w)
N <- rbind(c(1, 0, 0, 0), c(0, 1, 0, 0), c(0, -1, 0, 0), c(0, 0, 2, 0), c(0, 0, 1, 0), c(0, 0, 0, 1))
spread <- function(V) N %*% V %*% t(N)
full <- lm(y ~ a + b + c + d + e + f, d, weights = w)
band <- predict(fit, interval = "confidence")
equalities <- list(
  coef = c(N %*% coef(fit) + c(0, 0, 1, 0, 0, 0), 0.25),
  classical = spread(vcov(fit)),
  HC3 = spread(vcovHC(fit, "HC3")),
  clustered = spread(vcovCL(fit, ~firm, type = "HC1")),
  df_resid = fit$df.residual, sigma = sigma(fit), aic = AIC(fit),
  low = unname(band[, "lwr"] + d$b + 0.25 * d$f),
  leverage = unname(hatvalues(fit)), cooks_distance = unname(cooks.distance(fit)),
  joint_f = car::linearHypothesis(fit, c("I(a - b) = 0.5", "e = 0"))$F[2],
  against_full = car::linearHypothesis(full, c("a + b = 1", "c = 2 * d", "f = 0.25"))$F[2]
)
jsonlite::write_json(
  list(quadprog = quadprog, equalities = equalities), "answers.json",
  digits = I(17), auto_unbox = TRUE
)
