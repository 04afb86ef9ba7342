"""Where an attempt's results lie among the blobs."""


def log_key(job_id: str, attempt: int) -> str:
    return f"logs/{job_id}-{attempt}"


def build_key(job_id: str, attempt: int) -> str:
    return f"builds/{job_id}-{attempt}.zip"
