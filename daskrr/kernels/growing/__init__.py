"""Grow a tree: split search, partitioning and leaf values."""
