"""Run tasks on threads or on a cluster that may lose workers. Nothing here knows of trees."""
