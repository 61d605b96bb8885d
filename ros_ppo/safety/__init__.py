"""The guard's rules."""
