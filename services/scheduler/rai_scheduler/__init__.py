"""Which job runs where and when. The only writer of a job's state."""
