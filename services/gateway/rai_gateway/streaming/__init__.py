"""Requests that wait on a job or on the queue, and what wakes them."""
