# Writes panel.csv, and R's answers on it to answers.json. Run it in this folder: Rscript record.R
set.seed(11)
n <- 72
d <- data.frame(person = rep(1:12, each = 6), g = rep(c("a", "b", "c"), n / 3), k = sample(4, n, TRUE))
d$sex <- ifelse(d$person %% 2 == 0, "m", "f")
d$x <- round(rnorm(n) + (d$g == "b"), 3)
d$z <- round(runif(n, 1, 5) + d$x / 2, 3)
d$once <- as.numeric(seq_len(n) == 7)
d$y <- round(d$x + d$z^2 / 9 + (d$g == "c") + d$person / 4 + rnorm(n), 3)
write.csv(d, "panel.csv", row.names = FALSE)

fit <- function(terms) lm(as.formula(paste("y ~", terms)), d)
each <- function(cases, f) lapply(cases, function(case) c(list(terms = case), f(case)))

nested <- each(list(
  c("g + x", "g/x - 1"), c("g", "0 + g + x"), c("0 + g", "g * x"), c("0 + x", "x + z"),
  c("1", "0 + g"), c("g * x", "0 + g + g:x + z"), c("g + sex", "g:sex"), c("x", "g:x"),
  c("I(x + z)", "x + z"), c("I(x * z)", "x * z"), c("log(k) + x", "factor(k) + x"),
  c("k * x", "factor(k) * x"), c("g * x", "g * poly(x, 2)"), c("I((x - 1)^2)", "x + I(x^2)"),
  c("x", "x + z", "x + z + g"), c("1", "g", "g + x", "g/x - 1"), c("x * g + z", "x + g", "x")
), function(case) {
  table <- do.call(anova, lapply(case, fit))[-1, ]
  list(df = abs(table$Df), f_value = table$F, p_value = table$`Pr(>F)`)
})

inflation <- each(list("g + x", "x + g + z", "g * x"), function(case) {
  list(vif = unname(suppressMessages(car::vif(fit(case)))[, "GVIF"]))
})

estimability <- each(list(
  "sex + factor(person) + x", "x + z + I(x + z) + g", "0 + x + I(2 * x) + z", "x + I(x + 1) + z",
  "g + once:g + x", "z + x + I(x + z / 1e6) + k"
), function(case) {
  null <- MASS::Null(t(model.matrix(fit(case))))
  list(estimable = rowSums(abs(null)) < 1e-10)
})

robust <- list(
  once = sqrt(diag(suppressWarnings(sandwich::vcovHC(fit("x + once"), "HC1")))),
  within = sqrt(diag(sandwich::vcovCL(fit("x + z + factor(person)"), d$person, type = "HC1")))[2:3],
  few = sqrt(diag(sandwich::vcovCL(fit("x + z + k + sex"), d$g, type = "HC1")))
)

answers <- list(nested = nested, inflation = inflation, estimability = estimability, robust = robust)
writeLines(jsonlite::toJSON(answers, digits = NA, pretty = TRUE), "answers.json")
