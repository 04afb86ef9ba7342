"""The files that a student has handed in, for the staff to read."""
