"""The passes over rows that boosting makes in each stage."""
