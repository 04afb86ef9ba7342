"""An assignment's tests: each runs in a sandbox of its own, and is judged outside it."""
