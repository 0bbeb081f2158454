library(testthat)
library(riskjax)

test_check("riskjax")
