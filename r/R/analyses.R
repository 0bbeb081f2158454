# The arguments for a formula. Without `covariates`, its variables are columns of the trials' data frame.
study <- function(data, formula, covariates) {
  formulas <- if (is.list(formula)) formula else list(formula)
  own <- vapply(formulas, function(one) inherits(one, "formula") && length(one) == 3, logical(1))
  if (any(own)) {
    names(formulas)[own] <- vapply(formulas[own], function(one) deparse1(one[[2]]), "")
    formula <- formulas
  }
  used <- setdiff(unlist(lapply(formulas, function(one) if (!is.null(one)) all.vars(str2lang(as_python(one))))), "session")
  cohort <- as_data(data)
  if (is.null(covariates) && is.data.frame(data) && any(used %in% names(data))) {
    keys <- grep("^(subj|participant|sub$|id$|session$)", names(data), ignore.case = TRUE, value = TRUE)
    covariates <- unique(data[union(keys, intersect(used, names(data)))])
  }
  list(data = cohort, formula = formula, covariates = covariates)
}

warn_unless_converged <- function(x) {
  if (!reticulate::py_to_r(held(x)$converged)) warning(reticulate::py_to_r(held(x)$verdict()), call. = FALSE)
  x
}

analysis <- function(.name, .class, .arguments, ...) {
  warn_unless_converged(result(do.call(library_call, c(list(.name), .arguments, list(...))), c(.class, "rj_result")))
}

#' Fit a model to a cohort
#'
#' It samples until every quantity has converged, and warns if it could not. The same `seed` gives Python's numbers.
#'
#' @inheritParams rj_read
#' @param formula Effects on the latent means, such as `~ group + age`; or a list such as `list(k ~ age)`.
#'   A factor's first level is the reference.
#' @param covariates A data frame or file with a row for each person. By default, the columns of `data`.
#' @param ... The options of Python's `fit`, such as `priors = "hbayesdm"`, `pooling = "none"`, `draws` and `seed`.
#' @param file A new file to save the fit to, as [rj_save()] does.
#' @return A fit, for [rj_subjects()], `summary()`, `plot()`, `posterior::as_draws()` and [rj_write()].
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' \donttest{
#' fit <- rj_fit("good_decks", rj_simulate("good_decks", people = 20))
#' summary(fit)
#' }
#' @export
rj_fit <- function(model, data, formula = NULL, covariates = NULL, ..., file = NULL) {
  if (!is.null(file) && file.exists(file)) stop(file, " exists. Open it with rj_load(), or choose another name.", call. = FALSE)
  fit <- analysis("fit", "rj_fit", c(list(model), study(data, formula, covariates)), ...)
  if (!is.null(file)) rj_save(fit, file)
  fit
}

#' Rank models on the same data
#'
#' @inheritParams rj_fit
#' @param models Models' names, `"all"`, a list of [rj_model()]s, or a list of finished fits with no `data`.
#' @param ... The options of Python's `compare`, such as `method = "later_trials"`.
#' @return A comparison. [rj_table()] gives its `"table"`, `"pointwise"`, `"frequencies"` and `"probabilities"`.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' \donttest{
#' rj_compare(c("good_decks", "wsls"), rj_simulate("wsls", people = 20))
#' }
#' @export
rj_compare <- function(models, data = NULL, formula = NULL, covariates = NULL, ...) {
  analysis("compare", "rj_comparison", c(list(unname(models)), study(data, formula, covariates)), ...)
}

#' Test-retest reliability, by the four models of Sullivan-Toole et al. (2022)
#'
#' @inheritParams rj_fit
#' @param model The cognitive model. By default it follows the task.
#' @param ... The options of Python's `retest`, such as a data frame of `self_reports`.
#' @return A study. [rj_table()] gives its `"reliability"`, `"estimates"`, `"session_differences"` and more.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' \donttest{
#' rj_retest(rj_simulate("good_decks", people = 20, sessions = 2), "good_decks")
#' }
#' @export
rj_retest <- function(data, model = NULL, formula = NULL, covariates = NULL, ...) {
  analysis("retest", "rj_retest", study(data, formula, covariates), model = model, ...)
}

#' The power of a planned study
#'
#' @param model A model, for its default population, or a pilot's fit.
#' @param ... The options of Python's `power`: `effect = c(a_pun = 0.5)` or `correlation`, `people` and `trials`.
#' @return A plan. `summary()` gives its table, and `plot()` its curves.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' \donttest{
#' rj_power("good_decks", effect = c(theta = 0.5), people = c(32, 64))
#' }
#' @export
rj_power <- function(model, ...) result(library_call("power", model, ...), c("rj_power", "rj_result"))
