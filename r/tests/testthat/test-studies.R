skip_if_not(nzchar(Sys.getenv("RETICULATE_PYTHON")), "set RETICULATE_PYTHON to a Python that has riskjax")

trials <- rj_simulate("good_decks", people = 20)
fit <- rj_fit("good_decks", trials, draws = 500, seed = 3)
draw <- function(...) {
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  plot(...)
}

test_that("tables keep their text, gaps and types both ways", {
  table <- data.frame(id = c("007", NA, "\u00e9"), n = 1:3, x = c(0.5, NA, 2))
  expect_identical(as_frame(as_pandas(table)), table)
  expect_identical(as_frame(as_pandas(table[1, ])), table[1, ])
  expect_identical(class(rj_subjects(fit)), "data.frame")
  expect_identical(rj_subjects(fit)$subject, attr(trials, "truth")$subject)
  expect_identical(rj_subjects(fit)$has_data, rep(TRUE, 20))
  expect_equal(nrow(rj_reliability(fit)), 0)
})

test_that("the same seed gives Python's numbers", {
  code <- "import riskjax as rj; print(*rj.fit('good_decks', rj.simulate('good_decks', people=20), draws=500, seed=3).subjects()['mean'])"
  printed <- system2(Sys.getenv("RETICULATE_PYTHON"), c("-c", shQuote(code)), stdout = TRUE)
  expect_equal(rj_subjects(fit)$mean, scan(text = printed, quiet = TRUE), tolerance = 1e-12)
})

test_that("a changed table is read anew, and errors keep their remedies", {
  trials$choice[5] <- 9
  expect_error(rj_fit("orl", trials), "row 5.*Correct it", class = "rj_input_error")
  expect_error(rj_fit("orll", trials[-5, ]), "^There is no model 'orll'. Choose from orl.*32\\.$")
  lab <- data.frame(id = "a", session = factor(c("wet", "dry"), c("wet", "dry")), Picked = "C", outcome = 50)
  expect_message(read <- rj_read(lab, columns = c(choice = "Picked")), "earliest first: wet, dry")
  expect_error(rj_fit("ev", read[2:1, ]), "net outcomes")
  expect_equal(rj_scores(rj_simulate(rj_model("orl", trials = 7), people = 1))$subject, "s001")
})

test_that("a formula takes a factor's first level as the reference", {
  trials$arm <- factor(ifelse(trials$subject > "s010", "ill", "well"), c("well", "ill"))
  found <- rj_fit("good_decks", trials, theta ~ arm)
  expect_equal(rj_effects(found)$term, "ill - well")
  expect_named(rj_wide(found), c("subject", "arm", "theta"))
  expect_s3_class(draw(found, "groups"), "rj_fit")
  groups <- suppressMessages(rj_read(split(trials[1:6], trials$arm)))
  expect_equal(rj_effects(rj_fit("good_decks", groups, ~group))$d, rj_effects(found)$d, tolerance = 1e-6)
})

test_that("a fit prints, plots, and opens to posterior and bayesplot", {
  expect_output(print(fit), "Converged")
  expect_identical(summary(fit), rj_group(fit))
  for (type in c("group", "people", "trace", "priors")) expect_s3_class(draw(fit, type), "rj_fit")
  expect_error(draw(fit, "pie"), "no figure 'pie'")
  expect_equal(nrow(rj_draws(fit, "mu")), 2000)
  expect_named(rj_predictive(fit, draws = 10), c("curves", "people"))
  skip_if_not_installed("bayesplot")
  draws <- posterior::as_draws(fit)
  expect_equal(dim(draws), c(500, 4, 22))
  expect_equal(mean(draws[, , "theta[s002]"]), rj_subjects(fit)$mean[2], tolerance = 1e-6)
  expect_s3_class(bayesplot::mcmc_trace(posterior::as_draws_df(fit), "mu[theta]"), "ggplot")
})

test_that("a fit outlives the session through its file", {
  restored <- function(x) unserialize(serialize(x, NULL))
  expect_error(rj_subjects(restored(fit)), "earlier R session")
  folder <- tempfile()
  expect_true(file.exists(rj_write(fit, folder)))
  expect_equal(rj_subjects(restored(fit)), rj_subjects(fit))
  expect_equal(rj_group(rj_load(folder)), rj_group(fit))
  expect_error(rj_save(fit, file.path(folder, "fit.nc")), "exists")
  expect_warning(short <- rj_fit("good_decks", restored(trials), draws = 100), "NOT converged")
  rj_write(short, folder, overwrite = TRUE)
  expect_error(rj_subjects(restored(fit)), "another fit")
})

test_that("comparisons, test-retest studies and plans give tables and figures", {
  ranking <- rj_compare(c("good_decks", "wsls"), trials)
  expect_equal(summary(ranking)$model[1], "good_decks")
  expect_equal(sum(rj_table(ranking, "frequencies")$frequency), 1)
  expect_error(rj_table(ranking, "nothing"), "pointwise")
  expect_s3_class(draw(ranking, "by_person"), "rj_comparison")
  study <- rj_retest(rj_simulate("good_decks", people = 20, sessions = 2), "good_decks")
  expect_equal(summary(study)$model, 1:4)
  plan <- rj_power(fit, effect = c(theta = 0.5), people = c(20, 200))
  expect_true(all(summary(plan)$power > c(0.2, 0.95)))
  for (x in list(ranking, study, plan)) expect_identical(draw(x), x)
})
