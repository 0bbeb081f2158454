cohort_frame <- function(cohort) {
  table <- as_frame(bridge()$trials(cohort))
  if (is.character(table$session)) table$session <- factor(table$session, reticulate::py_to_r(cohort$sessions))
  if (!is.null(table$group)) table$group <- factor(table$group, reticulate::py_to_r(bridge()$groups(cohort)))
  structure(table, cohort = list2env(list(object = cohort, table = table)))
}

# Until its table is changed, a cohort is used as it was read. After that it is checked anew.
as_data <- function(data) {
  if (!is.data.frame(data)) {
    return(if (is.list(data)) lapply(data, as_data) else data)
  }
  cohort <- attr(data, "cohort")
  if (!is.null(cohort) && !reticulate::py_is_null_xptr(cohort$object) && identical(c(data), c(cohort$table))) {
    return(cohort$object)
  }
  invoke(bridge()$reread, data)
}

#' Read, simulate and score a task's trials
#'
#' `rj_read()` checks the trials, and says how it understood them. A message that suggests `name='value'` means
#' the argument `name = "value"` here.
#'
#' @param data A data frame, files or a folder. A named list has one of these for each group, with the reference
#'   first. A list with no names has one for each task.
#' @param model A model's name, such as `"orl"`, `"orl:k=0.5"` or `"orl+par4"`, or an [rj_model()].
#' @param like Data whose people, sessions and schedules to use.
#' @param ... The options of Python's `read`, `simulate` or `scores`, such as `columns = c(choice = "Picked")`,
#'   `people = 30` or `pop_range = c(0, 127)`.
#' @return A data frame. That of `rj_simulate()` has each person's parameters in its attribute `truth`.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' trials <- rj_simulate("orl", people = 5)
#' rj_scores(rj_read(trials))
#' @export
rj_read <- function(data, ...) {
  options <- list(...)
  if (is.data.frame(data) && is.null(options$session_order)) options$session_order <- reticulate::py_to_r(invoke(bridge()$ordered, data))
  cohort <- do.call(library_call, c(list("read", data), options))
  message(reticulate::py_to_r(cohort$account()))
  cohort_frame(cohort)
}

#' @rdname rj_read
#' @export
rj_simulate <- function(model, ..., like = NULL) {
  cohort <- library_call("simulate", model, like = as_data(like), ...)
  structure(cohort_frame(cohort), truth = as_frame(cohort$truth))
}

#' @rdname rj_read
#' @export
rj_scores <- function(data, ...) as_frame(library_call("scores", as_data(data), ...))

#' A model with settings of its task
#'
#' @param name A model's name.
#' @param ... Settings, such as `deck_size = 60` or `pop_range = list(red = c(0, 7), blue = c(0, 127))`.
#' @return A model, which goes wherever a model's name does.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' nrow(rj_simulate(rj_model("orl", trials = 150), people = 2))
#' @export
rj_model <- function(name, ...) result(library_call("agent", name, ...), "rj_model")

#' @export
print.rj_model <- function(x, ...) {
  cat(reticulate::py_to_r(held(x)$name), ": ", toString(reticulate::py_to_r(held(x)$names)), "\n", sep = "")
  invisible(x)
}
