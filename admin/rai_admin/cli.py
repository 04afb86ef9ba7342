"""The `raid` command line."""

import sys
from typing import NoReturn

from rai_shared.collector import long_lived_objects


def main() -> NoReturn:
    # structlog loads rich wherever it finds it, for tracebacks that we never show.
    sys.modules.setdefault("rich", None)  # type: ignore[arg-type]
    with long_lived_objects():
        import uvloop

        from rai_admin.bootstrap.configuration import load_settings, with_options_as_values
        from rai_admin.commands.parser import new_parser
        from rai_shared.errors import Misconfigured, Refusal, Unavailable
        from rai_shared.logs import configure_logging

    arguments = new_parser().parse_args(with_options_as_values(sys.argv[1:]))
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        settings = load_settings(arguments)
        configure_logging(settings.log_level if "log_level" in settings.model_fields_set else arguments.log_level)
        sys.exit(uvloop.run(arguments.command(settings, arguments)))
    except (Misconfigured, Refusal, Unavailable) as error:
        sys.exit(f"raid: {error}")
    except OSError as error:
        sys.exit(f"raid: {error.filename or 'a call to the system failed'}: {error.strerror or error}.")
    except KeyboardInterrupt:
        sys.exit(130)
