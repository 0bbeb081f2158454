#' Save a fit, open one, or write a report
#'
#' A fit lives in Python, so `saveRDS()` and `.RData` cannot hold it. Once it is saved or written, though, a
#' restored copy opens its file again by itself.
#'
#' @param fit A fit.
#' @param x A fit, comparison, test-retest study or plan.
#' @param file A netCDF file. `rj_load()` also takes a folder of results.
#' @param folder A new folder, for the tables, the saved fits and `report.html`.
#' @param overwrite Whether to replace an earlier result.
#' @param ... `figures = TRUE` adds PDFs. For a fit, `events = TRUE` adds BIDS events.
#' @return `rj_save()` and `rj_load()` give the fit, and `rj_write()` the path of the report.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' \donttest{
#' folder <- tempfile()
#' rj_write(rj_fit("good_decks", rj_simulate("good_decks", people = 20)), folder)
#' rj_load(folder)
#' }
#' @export
rj_save <- function(fit, file, overwrite = FALSE) {
  invoke(held(fit)$save, path.expand(file), overwrite = overwrite)
  remember(fit, file)
}

#' @rdname rj_save
#' @export
rj_load <- function(file) {
  fit <- result(library_call("load", path.expand(file)), c("rj_fit", "rj_result"))
  remember(fit, file)
  fit
}

#' @rdname rj_save
#' @export
rj_write <- function(x, folder, overwrite = FALSE, ...) {
  invoke(held(x)$write, path.expand(folder), overwrite = overwrite, ...)
  if (inherits(x, "rj_fit")) remember(x, folder)
  invisible(file.path(folder, "report.html"))
}
