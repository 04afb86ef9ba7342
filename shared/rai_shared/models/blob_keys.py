"""Where an attempt's results lie among the blobs."""


def log_key(job_id: str, attempt: int) -> str:
    return f"logs/{job_id}-{attempt}"


def build_key(job_id: str, attempt: int) -> str:
    return f"builds/{job_id}-{attempt}.zip"


def kept_key(job_id: str, attempt: int) -> str:
    """Of what the next incremental run must know of that zip."""
    return f"builds/{job_id}-{attempt}.json"


def part_key(job_id: str, attempt: int, name: str) -> str:
    """Of what one node of a job hands to another."""
    return f"parts/{job_id}-{attempt}-{name}"


def setup_key(namespace: str, fingerprint: str) -> str:
    """Of the exported image of a setup, which is no one attempt's."""
    return f"setups/{namespace}-{fingerprint}"


def subject_of(key: str) -> str:
    """The job or the namespace that such a key belongs to."""
    return key.partition("/")[2].partition("-")[0]


def node_output_id(job_id: str, node: str) -> str:
    """Stands for a job's id in the store, for the output of a node other than 0."""
    return f"{job_id}.{node}"
