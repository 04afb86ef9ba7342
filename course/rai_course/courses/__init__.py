"""A course as a whole: its limits, its end, and its copy for another term."""
