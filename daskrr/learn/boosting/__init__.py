"""Gradient boosting, in stages of members that are grown side by side."""
