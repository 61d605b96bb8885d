"""Messages to observations, and when each was captured."""
