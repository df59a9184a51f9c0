# Writes rows.csv and recorded.json. Run it in this folder: Rscript record.R
library(leaps)
set.seed(15)
n <- 140
d <- as.data.frame(round(matrix(rnorm(n * 12), n) + 1.5 * rnorm(n), 3))
names(d) <- paste0("x", 1:12)
d$g <- sample(c("a", "b", "c", "d"), n, TRUE, c(5, 3, 2, 1))
d$h <- sample(c("p", "q", "r"), n, TRUE, c(4, 2, 1))
d$k <- sample(c("u", "v"), n, TRUE, c(3, 1))
d$w <- round(runif(n, 0.3, 3), 2)
d$total <- d$x1 + d$x2
d$y <- round(with(d, 2 + x1 - 0.6 * x2 + 0.25 * x3 + 0.15 * x7 + (h == "q") * (1 + 0.7 * x1) +
  rnorm(n) / sqrt(w)), 3)
for (name in c("x2", "x5", "k", "y")) d[sample(n, 4), name] <- NA
plain <- paste("y ~", paste0("x", 1:12, collapse = " + "))
returning <- sub("y", "z", plain)
repeat { # until a response for which a term that was dropped comes back
  d$z <- round(0.12 * rowSums(d[c(1, 3, 4, 6:12)]) + 2 * rnorm(n), 3)
  steps <- step(lm(as.formula(returning), na.omit(d[c(1:12, ncol(d))])), direction = "both", trace = 0)
  if (any(startsWith(steps$anova$Step, "+"))) break
}
write.csv(d, "rows.csv", row.names = FALSE)
d <- read.csv("rows.csv")

formulas <- c(
  plain, returning, "y ~ x1 * h + x2 * g + x3 + x5 * k + poly(x4, 2, raw = TRUE)",
  "y ~ (x1 + x2 + x3 + x5 + x7 + h)^2", "y ~ x1 * h * k + x2 + offset(x3)",
  "y ~ x1 + x2 + total + x3 + x5 + g", "y ~ 0 + h + g + x1 + x2 + x5", "y ~ g + k"
)
described <- function(fit, ...) {
  table <- coef(summary(fit))
  list(
    ..., terms = I(labels(terms(fit))), names = I(rownames(table)), coef = I(table[, 1]),
    std_error = I(table[, 2]), aic = AIC(fit), bic = BIC(fit), n = nobs(fit)
  )
}
cases <- list()
for (formula in formulas) for (weighted in c(FALSE, TRUE)) for (criterion in c("aic", "bic")) {
  rows <- d[complete.cases(d[all.vars(as.formula(formula))]), ]
  if (!weighted) rows$w <- 1
  k <- if (criterion == "aic") 2 else log(nrow(rows))
  found <- list(stepwise = step(
    lm(as.formula(formula), rows, weights = w), direction = "both", k = k, trace = 0
  ))
  if (formula == plain) {
    best <- summary(regsubsets(as.formula(formula), rows, weights = rows$w, nvmax = 12))
    size <- which.min(nrow(rows) * log(best$rss) + k * seq_along(best$rss))
    found$exhaustive <- lm(reformulate(names(which(best$which[size, -1])), "y"), rows, weights = w)
  }
  for (search in names(found)) {
    cases[[length(cases) + 1]] <- described(
      found[[search]], formula = formula, weighted = weighted, criterion = criterion, search = search
    )
  }
}
lines <- sapply(cases, jsonlite::toJSON, auto_unbox = TRUE, digits = I(15))
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "recorded.json")
