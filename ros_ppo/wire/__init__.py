"""Rollouts, weights and status, to bytes and back. `docs/formats.md` has the layout."""
