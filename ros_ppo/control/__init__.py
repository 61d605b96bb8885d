"""The state machines that take a robot through episodes. They are given the time."""
