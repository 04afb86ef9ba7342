"""Structured logs on stderr: JSON for a collector, columns for a terminal."""

import logging
import sys

import structlog


def configure_logging(level: str) -> None:
    shared: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,  # carries the job id
        structlog.stdlib.add_log_level,
        structlog.stdlib.add_logger_name,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,  # unlike the richer formatters, shows no local variables
    ]
    structlog.configure(
        processors=[structlog.stdlib.filter_by_level, *shared, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        cache_logger_on_first_use=True,
    )
    renderer: structlog.typing.Processor = structlog.processors.JSONRenderer()
    if sys.stderr.isatty():
        renderer = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(renderer, foreign_pre_chain=shared))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    # Only our own loggers follow the level: at debug, the libraries print whole messages, links and all.
    for package in ("admin", "archiver", "course", "executor", "gateway", "scheduler", "shared"):
        logging.getLogger(f"rai_{package}").setLevel(level.upper())
    # These log a traceback for each failed connection, which the bus adapter reports in one line.
    for library in ("aiormq", "aio_pika"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    logging.getLogger("asyncio").addFilter(_is_not_about_a_closed_connection)


def _is_not_about_a_closed_connection(record: logging.LogRecord) -> bool:
    # uvloop may answer a last TLS record on a connection that has just been closed, and calls that fatal.
    return not (record.exc_info and str(record.exc_info[1]).endswith("the handler is closed"))
