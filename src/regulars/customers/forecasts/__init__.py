"""Forecasts of orders, spend and churn: a Pareto/NBD model, corrected by gradient boosting."""
