"""The learner's loop, with no transport."""
