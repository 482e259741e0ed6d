"""The release format, and the predictors that turn cases into scores with one."""
