"""A load test: many real jobs, each timed phase by phase."""

MAX_CONCURRENCY = 500  # each job holds a socket and a file, and 1,024 is a common limit on those
MAX_STUDENTS = 5000  # of a deadline night; each has two threads and three sockets
