"""Gradescope's autograders: their jobs, what those are told of a submission, and the results.json that they write."""
