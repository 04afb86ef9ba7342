"""Owns the bytes: sources, logs and zips, the links that reach them, and their expiry."""
