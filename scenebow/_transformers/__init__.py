"""The bases of the estimators that give rows, and how a fitted model is taken apart."""
