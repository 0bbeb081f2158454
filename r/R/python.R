state <- new.env()

# The Python library from the place, and the commit, that this package was installed from.
requirement <- function(about = utils::packageDescription("riskjax")) {
  url <- about$RemoteUrl
  if (identical(about$RemoteType, "github")) {
    url <- sprintf("https://github.com/%s/%s", about$RemoteUsername, about$RemoteRepo)
  } else if (identical(about$RemoteType, "local")) {
    return(paste0("riskjax @ file://", utils::URLencode(dirname(url))))
  }
  if (is.null(url)) {
    return(NULL)
  }
  if (dir.exists(url)) url <- paste0("file://", utils::URLencode(normalizePath(url, "/")))
  url <- sub("^(git@[^:]+):", "ssh://\\1/", url)
  paste0("riskjax @ git+", url, "@", about$RemoteSha)
}

.onLoad <- function(libname, pkgname) {
  if (!is.null(requirement())) reticulate::py_require(requirement(), python_version = ">=3.11")
}

bridge <- function() {
  if (is.null(state$bridge)) {
    if (!reticulate::py_module_available("riskjax")) {
      stop(
        "The Python that R found has no riskjax. Install this package with remotes::install_git(URL, subdir = \"r\"), ",
        "or set RETICULATE_PYTHON to a Python that has it, and restart R.",
        call. = FALSE
      )
    }
    state$bridge <- reticulate::import_from_path("riskjax_r", system.file("python", package = "riskjax"), convert = FALSE)
  }
  state$bridge
}

# An R value as the library expects it: whole numbers are integers, names make a dict, and a formula is its text.
as_python <- function(x) {
  if (inherits(x, "python.builtin.object") || is.null(x)) {
    x
  } else if (inherits(x, c("rj_result", "rj_model"))) {
    held(x)
  } else if (is.data.frame(x)) {
    as_pandas(x)
  } else if (inherits(x, "formula")) {
    paste("~", deparse1(x[[length(x)]]))
  } else if (is.list(x) || length(x) != 1 || !is.null(names(x))) {
    lapply(x, as_python)
  } else if (is.factor(x)) {
    as.character(x)
  } else if (is.double(x) && isTRUE(x == round(x) && abs(x) < 2^31)) {
    as.integer(x)
  } else {
    x
  }
}

as_pandas <- function(table) {
  if (anyDuplicated(names(table))) {
    stop("The data frame has two columns named ", names(table)[duplicated(names(table))][1], ". Rename one.", call. = FALSE)
  }
  texts <- Filter(function(column) !is.numeric(column) || is.object(column) && !inherits(column, "haven_labelled"), table)
  factors <- lapply(texts, function(column) if (is.factor(column)) column else factor(as.character(column)))
  numbers <- lapply(utils::modifyList(as.list(table), factors), function(column) as.array(as.double(unclass(column))))
  kinds <- lapply(texts, function(column) if (is.factor(column)) "factor" else "text")
  as_dict <- function(x) if (length(x)) x else reticulate::dict()
  bridge()$frame(as_dict(numbers), as_dict(lapply(factors, function(one) as.list(enc2utf8(levels(one))))), as_dict(kinds))
}

as_frame <- function(table) {
  list2DF(lapply(reticulate::py_to_r(bridge()$columns(table)), function(column) {
    values <- as.vector(column$values)
    values[is.nan(values)] <- NA
    if (column$kind == "character") as.character(column$texts)[values] else as.vector(values, column$kind)
  }))
}

# Calls Python. Bad input becomes an R error of class rj_input_error, whose message keeps the remedy.
invoke <- function(.function, ...) {
  arguments <- lapply(Filter(Negate(is.null), list(...)), as_python)
  tryCatch(do.call(.function, arguments), riskjax.errors.InputError = function(error) {
    text <- sub("^[^ ]*InputError: ", "", sub("\n[^\n]*py_last_error.*$", "", conditionMessage(error)))
    stop(errorCondition(text, class = "rj_input_error"))
  })
}

library_call <- function(.name, ...) invoke(bridge()$rj[[.name]], ...)

# A result is an environment, so that it can remember the file that it was saved to.
result <- function(object, class, file = NULL) {
  structure(list2env(list(object = object, file = file)), class = class)
}

held <- function(x) {
  if (reticulate::py_is_null_xptr(x$object)) {
    if (is.null(x$file)) {
      stop(
        "This object is from an earlier R session, and was not saved. Make it again; keep a fit with rj_save() or ",
        "rj_fit(file = ).",
        call. = FALSE
      )
    }
    again <- library_call("load", x$file)
    if (!identical(signature(again), x$signature)) stop(x$file, " now holds another fit. Open it with rj_load().", call. = FALSE)
    x$object <- again
  }
  x$object
}

signature <- function(fit) reticulate::py_to_r(fit$draws$attrs["settings"])

remember <- function(fit, file) {
  fit$file <- normalizePath(file)
  fit$signature <- signature(fit$object)
  invisible(fit)
}
