"""What is done with fits: prediction, comparison, recovery, test-retest, and the BART thesis's analyses."""
