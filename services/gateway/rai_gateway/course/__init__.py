"""Assignments: taking submissions in, marking them, and showing how they stand."""
