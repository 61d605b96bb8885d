"""Maps, frames, routes and goals."""
