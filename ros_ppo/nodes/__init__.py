"""Thin adapters from topics, services and parameters to the rest of the package."""
