"""From messages, live or recorded, to observations, rewards and episodes."""
