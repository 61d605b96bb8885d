"""Bags to experience."""
