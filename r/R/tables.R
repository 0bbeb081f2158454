#' The tables of a fit or a study
#'
#' Summaries are the posterior `mean` and `sd`, the 95% HDI, `r_hat` and `ess_bulk`.
#'
#' * `rj_subjects()`, `rj_group()`: each person's parameters, and the population's.
#' * `rj_effects()`, `rj_contrasts()`, `rj_correlations()`, `rj_sensitivity()`: what a formula's terms do.
#' * `rj_parameter_correlations()`, `rj_reliability()`, `rj_cross_task()`: correlations between parameters,
#'   sessions and tasks.
#' * `rj_wide()`: a row a person, with estimates that are safe to test against groups.
#' * `rj_latents()`: regressors for each trial.
#' * `rj_predictive()`: a list of two tables of predictive checks.
#' * `rj_draws()`: a row for each draw.
#' * `rj_table()`: a table of a comparison, a test-retest study or a plan, by its name in Python.
#'
#' @param fit A fit.
#' @param x The result of [rj_compare()], [rj_retest()] or [rj_power()].
#' @param name The table's name.
#' @param ... The options of the Python call of that name. For `rj_draws()`, variables such as `"mu"`.
#' @return A data frame.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' \donttest{
#' fit <- rj_fit("good_decks", rj_simulate("good_decks", people = 20))
#' head(rj_subjects(fit))
#' }
#' @export
rj_subjects <- function(fit) of_fit(fit, "subjects")

of_fit <- function(fit, .method, ...) {
  if (!inherits(fit, "rj_fit")) stop("This takes a fit. For the tables of a study, use rj_table().", call. = FALSE)
  as_frame(invoke(held(fit)[[.method]], ...))
}

#' @rdname rj_subjects
#' @export
rj_group <- function(fit) of_fit(fit, "group")

#' @rdname rj_subjects
#' @export
rj_effects <- function(fit) of_fit(fit, "effects")

#' @rdname rj_subjects
#' @export
rj_contrasts <- function(fit) of_fit(fit, "contrasts")

#' @rdname rj_subjects
#' @export
rj_correlations <- function(fit) of_fit(fit, "correlations")

#' @rdname rj_subjects
#' @export
rj_parameter_correlations <- function(fit) of_fit(fit, "parameter_correlations")

#' @rdname rj_subjects
#' @export
rj_reliability <- function(fit, ...) of_fit(fit, "reliability", ...)

#' @rdname rj_subjects
#' @export
rj_draws <- function(fit, ...) of_fit(fit, "long_draws", ...)

#' @rdname rj_subjects
#' @export
rj_sensitivity <- function(fit, ...) as_frame(library_call("sensitivity", fit, ...))

#' @rdname rj_subjects
#' @export
rj_cross_task <- function(fit, ...) as_frame(library_call("cross_task", fit, ...))

#' @rdname rj_subjects
#' @export
rj_wide <- function(fit, ...) as_frame(library_call("wide", fit, ...))

#' @rdname rj_subjects
#' @export
rj_latents <- function(fit, ...) as_frame(library_call("latents", fit, ...))

#' @rdname rj_subjects
#' @export
rj_predictive <- function(fit, ...) {
  found <- library_call("predictive", fit, ...)
  list(curves = as_frame(found$curves), people = as_frame(found$people))
}

#' @rdname rj_subjects
#' @export
rj_table <- function(x, name = if (inherits(x, "rj_retest")) "reliability" else "table") {
  tables <- Filter(function(one) inherits(held(x)[[one]], c("pandas.DataFrame", "pandas.core.frame.DataFrame")), names(held(x)))
  if (!name %in% tables) stop("There is no table ", name, ". There are: ", toString(tables), ".", call. = FALSE)
  as_frame(held(x)[[name]])
}

#' @export
summary.rj_fit <- function(object, ...) {
  if (reticulate::py_to_r(held(object)$pooled)) rj_group(object) else rj_subjects(object)
}

#' @export
summary.rj_result <- function(object, ...) rj_table(object)

#' @export
print.rj_result <- function(x, ...) {
  cat(reticulate::py_repr(held(x)), "\n", sep = "")
  invisible(x)
}

#' A fit's draws, for posterior, bayesplot and tidybayes
#'
#' @param x A fit.
#' @param people Whether to include each person's parameters, as in `a_rew[s001]`, beside `mu[a_rew]` and the like.
#' @param ... Not used.
#' @return A `draws_array`.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON")) && requireNamespace("posterior")
#' \donttest{
#' fit <- rj_fit("good_decks", rj_simulate("good_decks", people = 20))
#' posterior::summarise_draws(posterior::as_draws(fit, people = FALSE))
#' }
#' @exportS3Method posterior::as_draws
as_draws.rj_fit <- function(x, people = TRUE, ...) {
  found <- reticulate::py_to_r(invoke(bridge()$draws, x, people))
  posterior::as_draws_array(array(found[[1]], dim(found[[1]]), list(NULL, NULL, found[[2]])))
}
