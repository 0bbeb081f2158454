draw_mark <- function(mark) {
  colour <- grDevices::adjustcolor(unlist(mark$colour), mark$opacity)
  switch(mark$kind,
    points = graphics::points(mark$x, mark$y, pch = 16, cex = mark$weight, col = colour),
    line = graphics::lines(mark$x, mark$y, lwd = 1.5 * mark$weight, col = colour),
    segments = graphics::segments(mark$x, mark$y, mark$x2, mark$y2, lwd = 1.5 * mark$weight, col = colour),
    band = graphics::polygon(c(mark$x, rev(mark$x)), c(mark$y, rev(mark$y2)), border = NA, col = colour),
    cells = graphics::rect(mark$x - 0.5, mark$y - 0.5, mark$x + 0.5, mark$y + 0.5, border = NA, col = colour)
  )
}

draw_panel <- function(panel) {
  span <- function(...) range(unlist(lapply(panel$marks, `[`, c(...))))
  rows <- length(panel$rows)
  graphics::par(mar = c(3, if (rows) 1.5 + 0.5 * max(nchar(panel$rows)) else 3, 1.5, 0.5))
  graphics::plot(
    NA, xlim = span("x", "x2"), ylim = if (rows) c(rows - 0.4, -0.6) else span("y", "y2"), bty = "n",
    main = panel$title, xlab = panel$x_label, ylab = panel$y_label, yaxt = if (rows || !panel$show_y) "n" else "s"
  )
  if (rows) graphics::axis(2, seq_len(rows) - 1, panel$rows, las = 1, tick = FALSE)
  lapply(panel$marks, draw_mark)
}

#' Draw one of the report's figures
#'
#' @param x A fit, comparison, test-retest study or plan.
#' @param type For a fit: `"group"`, `"people"`, `"trace"`, `"priors"`, `"parameter_correlations"`, `"groups"` or
#'   `"effects"`. For a comparison: `"ranking"`, `"frequencies"` or `"by_person"`. For a test-retest study:
#'   `"retest_reliability"`, `"session_differences"`, `"shrinkage"`, `"against_score"` or `"self_reports"`.
#'   The first is the default; without pooling, `"people"`.
#' @param ... Not used.
#' @return `x`, invisibly.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON"))
#' \donttest{
#' plot(rj_fit("good_decks", rj_simulate("good_decks", people = 20)), "people")
#' }
#' @export
plot.rj_result <- function(x, type = NULL, ...) {
  if (is.null(type)) {
    type <- switch(class(x)[1],
      rj_fit = if (reticulate::py_to_r(held(x)$pooled)) "group" else "people",
      rj_comparison = "ranking",
      rj_retest = "retest_reliability",
      rj_power = "power"
    )
  }
  chart <- reticulate::py_to_r(invoke(bridge()$chart, type, x))
  before <- graphics::par(no.readonly = TRUE)
  on.exit(graphics::par(before))
  grid <- if (chart$wide) c(length(chart$panels), 1) else grDevices::n2mfrow(length(chart$panels))
  graphics::par(mfrow = grid, oma = c(1.5, 0, 2, 0), mgp = c(1.8, 0.5, 0))
  lapply(chart$panels, draw_panel)
  graphics::title(chart$title, outer = TRUE)
  if (length(chart$legend)) {
    keys <- do.call(rbind, chart$legend)
    graphics::par(fig = c(0, 1, 0, 1), oma = rep(0, 4), mar = rep(0, 4), new = TRUE)
    graphics::plot.new()
    graphics::legend("bottom", keys[, 1], fill = keys[, 2], border = NA, horiz = TRUE, bty = "n", xpd = NA)
  }
  invisible(x)
}
