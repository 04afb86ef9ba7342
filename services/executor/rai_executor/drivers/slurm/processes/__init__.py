"""Further processes in a running job. A spawner inside starts them, and one step of the job carries all their bytes."""
