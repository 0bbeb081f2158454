test_that("Python's library comes from where the package did", {
  git <- function(url) requirement(list(RemoteType = "xgit", RemoteUrl = url, RemoteSha = "abc"))
  expect_equal(git("https://example.org/riskjax.git"), "riskjax @ git+https://example.org/riskjax.git@abc")
  expect_equal(git("git@example.org:lab/riskjax.git"), "riskjax @ git+ssh://git@example.org/lab/riskjax.git@abc")
  hub <- list(RemoteType = "github", RemoteUsername = "lab", RemoteRepo = "riskjax", RemoteSha = "abc")
  expect_equal(requirement(hub), "riskjax @ git+https://github.com/lab/riskjax@abc")
  expect_null(requirement(list()))
})
