"""Routes of poses, which a body of any shape and drive can follow."""
