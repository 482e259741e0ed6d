"""The measurements of logistic regression, leaving one site out, and differential privacy."""
