# Writes trial.csv, and R's answers on it to answers.json. Run it in this folder: Rscript record.R
suppressMessages({library(emmeans); library(car); library(lmtest); library(sandwich); library(splines)})
emm_options(msg.interaction = FALSE)
set.seed(15)
n <- 160
d <- data.frame(
  g = sample(c("a", "b", "c", "d"), n, TRUE, 4:1), h = sample(c("u", "v", "w"), n, TRUE, c(3, 2, 2)),
  k = sample(c(2, 5, 10), n, TRUE), treated = rbinom(n, 1, 0.3), firm = sample(20, n, TRUE),
  x = round(rlnorm(n, 1, 0.4), 3), z = round(rnorm(n), 3), w = round(runif(n, 0.5, 3), 2)
)
d$e <- ifelse(d$g == "d" & d$h == "w", "u", d$h)  # g by e has an empty cell
noise <- stats::filter(rnorm(n), 0.2, "recursive") / sqrt(d$w)
d$y <- round(c(2 + log(d$x) + (d$g == "b") * (1 + d$z / 2) + (d$h == "v") / 2 - d$z^2 / 4 + noise), 3)
d$y[c(4, 90)] <- NA; d$x[c(17, 120)] <- NA; d$g[33] <- NA
write.csv(d, "trial.csv", row.names = FALSE, na = "")

# A case is a formula, and the options of gramfit's fit.
fit <- function(case, rows = d) {
  model <- do.call(lm, list(as.formula(case$formula), rows, weights = if (!is.null(case$weights)) rows$w))
  used <- rows[rownames(model.frame(model)), ]
  cov <- if (!is.null(case$errors)) vcovHC(model, case$errors) else
    if (!is.null(case$cluster)) vcovCL(model, used$firm, type = "HC1") else vcov(model, complete = FALSE)
  list(model = model, used = used, cov = cov, df = if (is.null(case$cluster)) model$df.residual else 19)
}
case <- function(formula, ...) list(formula = formula, ...)
each <- function(cases, f) lapply(cases, function(x) c(x, list(answer = f(x))))
columns <- function(grid, ...) {
  table <- as.data.frame(summary(grid, infer = TRUE, type = "link", ...))
  at <- match("SE", names(table))
  list(keys = lapply(table[seq_len(at - 2)], as.character), estimate = table[[at - 1]], std_error = table$SE,
       p_value = table$p.value, conf_low = table$lower.CL, conf_high = table$upper.CL)
}
grid <- function(x) {
  f <- fit(x$fit)
  emmeans(f$model, x$factor, by = x$by, at = as.list(x$at), vcov. = f$cov, df = f$df, data = f$used, nesting = NULL)
}

questions <- list(
  list(fit = case("y ~ g * h + log(x)"), factor = "g"),
  list(fit = case("y ~ g * h + poly(z, 2) + x", weights = "w"), factor = "g", by = "h"),
  list(fit = case("y ~ g * z + factor(k) + treated * x", weights = "w", errors = "HC3"), factor = "k"),
  list(fit = case("y ~ g * z + h + x", cluster = "firm"), factor = "g", by = "z", at = list(z = c(-1, 0.5), x = c(2, 3))),
  list(fit = case("y ~ 0 + g + h + treated + I(treated * x)"), factor = c("h", "treated")),
  list(fit = case("y ~ g * e + x", weights = "w"), factor = "g"),
  list(fit = case("y ~ g * e + x", errors = "HC1"), factor = "g", by = "e"),
  list(fit = case("y ~ g + ns(z, df = 3) + offset(log(x))"), factor = "g")
)
means <- each(questions, function(x) columns(grid(x)))
adjusted <- unlist(lapply(c("tukey", "holm", "bonferroni", "none"), function(adjust) {
  lapply(questions[if (adjust == "tukey") 1:8 else c(2, 7)], c, list(adjust = adjust))
}), recursive = FALSE)
contrasts <- each(adjusted, function(x) columns(pairs(grid(x)), adjust = x$adjust))

# Average slopes, from R's own model matrices: five-point differences, or each level less the first.
slopes <- each(list(
  list(fit = case("y ~ g * log(x) + poly(z, 3) * x", weights = "w"), column = "x"),
  list(fit = case("y ~ g * log(x) + poly(z, 3) * x", errors = "HC3"), column = "z", by = "g"),
  list(fit = case("y ~ sqrt(x):scale(z) + I(z / x) + I(x^z) + exp(-x):x", cluster = "firm"), column = "x", by = "h"),
  list(fit = case("y ~ g * ns(z, df = 3) + bs(x, df = 5)"), column = "z", by = "g"),
  list(fit = case("y ~ z + ns(log(x), df = 4) + offset(sqrt(x))"), column = "x"),
  list(fit = case("y ~ g * z + g * h + x", weights = "w"), column = "g", by = "h"),
  list(fit = case("y ~ factor(k) * z + I(k * x)"), column = "k")
), function(x) {
  f <- fit(x$fit); v <- f$used[[x$column]]; terms <- delete.response(terms(f$model))
  at <- function(value) {
    frame <- model.frame(terms, replace(f$used, x$column, list(value)), xlev = f$model$xlevels)
    cbind(model.matrix(terms, frame), if (is.null(model.offset(frame))) 0 else model.offset(frame))
  }
  h <- 1e-4
  changes <- if (x$column %in% c("g", "k")) lapply(sort(unique(v))[-1], function(l) at(l) - at(min(v))) else
    list((8 * (at(v + h) - at(v - h)) - at(v + 2 * h) + at(v - 2 * h)) / (12 * h))
  groups <- split(seq_along(v), if (is.null(x$by)) 1 else f$used[[x$by]])
  rows <- do.call(rbind, unlist(lapply(groups, function(i) lapply(changes, function(m) colMeans(m[i, ]))), FALSE))
  l <- rows[, -ncol(rows), drop = FALSE]
  list(estimate = c(rows %*% c(coef(f$model), 1)), std_error = unname(sqrt(diag(l %*% f$cov %*% t(l)))))
})

fits <- list(
  case("y ~ g * h + x"), case("y ~ g * h * z + log(x)", weights = "w"), case("y ~ g / h + x"),
  case("y ~ g * poly(z, 2) + h", weights = "w", errors = "HC3"), case("y ~ 0 + g * h + z")
)
type3 <- each(lapply(fits, function(x) list(fit = x)), function(x) {
  old <- options(contrasts = c("contr.sum", "contr.poly")); on.exit(options(old))
  f <- fit(x$fit)
  table <- if (is.null(x$fit$errors)) Anova(f$model, type = 3) else Anova(f$model, type = 3, vcov. = f$cov)
  table <- table[rownames(table) != "(Intercept)", ]
  list(term = rownames(table), df = table$Df, f_value = table$F, p_value = table$`Pr(>F)`)
})

quadratic <- lapply(list(list(), list(weights = "w", errors = "HC3"), list(cluster = "firm")), function(options) {
  list(fit = c(case("y ~ z + I(z^2) + x + g"), options))
})
delta <- each(quadratic, function(x) {
  f <- fit(x$fit); b <- setNames(coef(f$model), letters[1:7]); dimnames(f$cov) <- list(names(b), names(b))
  texts <- c("b + 2 * d - 1", "-b / (2 * c)", "exp(e) - 1", "sqrt(a) * log(a + d) + a^d")
  table <- do.call(rbind, lapply(texts, function(text) deltaMethod(b, text, vcov. = f$cov)))
  list(estimate = table$Estimate, std_error = table$SE)
})
terms <- each(quadratic, function(x) {
  f <- fit(x$fit); g <- c("gb", "gc", "gd")
  sapply(list(g, c(g, "x"), c(g, "x = 2 * z")), function(h) linearHypothesis(f$model, h, vcov. = f$cov)$F[2])
})

# lmtest takes no weights, so a weighted fit is given as the plain one to its rows times their roots.
checks <- each(list(
  list(fit = case("y ~ g + x + z"), rows = 160), list(fit = case("y ~ g + x + z"), rows = 60),
  list(fit = case("y ~ 0 + x + z"), rows = 12), list(fit = case("y ~ g * e + z"), rows = 160, aliased = TRUE),
  list(fit = case("y ~ g + x + z", weights = "w"), rows = 160), list(fit = case("y ~ h + z", weights = "w"), rows = 40)
), function(x) {
  f <- fit(x$fit, head(d, x$rows)); root <- if (is.null(x$fit$weights)) 1 else sqrt(f$used$w)
  X <- model.matrix(f$model)[, !is.na(coef(f$model))] * root; y <- f$used$y * root
  plain <- lm(y ~ 0 + X)
  dw <- dwtest(plain, iterations = 200); bg <- bgtest(plain)
  reset <- if (is.null(x$fit$weights) && is.null(x$aliased)) resettest(f$model) else {
    table <- anova(plain, lm(y ~ 0 + X + I(root * outer(fitted(f$model), 2:3, "^"))))
    list(statistic = table$F[2], p.value = table$`Pr(>F)`[2])
  }
  list(statistic = unname(c(dw$statistic, bg$statistic, reset$statistic)),
       p_value = unname(c(dw$p.value, bg$p.value, reset$p.value)))
})

answers <- list(means = means, contrasts = contrasts, slopes = slopes, type3 = type3, delta = delta, terms = terms, checks = checks)
writeLines(jsonlite::toJSON(answers, digits = NA, pretty = TRUE, auto_unbox = TRUE, na = "null"), "answers.json")
