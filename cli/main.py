"""The entry point of the `fitflow` command. It exits with 0 on success, 2 on bad input or usage, and otherwise 1."""

import gc
import logging
import os
import signal
import sys
import traceback
import warnings

from ..runtime.prefect_server import flush_prefect_workers, stop_private_server
from ..runtime.scratch import remove_abandoned_files
from ..settings.environment import set_environment_defaults
from ..settings.errors import InputError, format_error, redact_credentials

# Prefect's log lines and tracebacks go to its server, not to the terminal.
_QUIET_ENVIRONMENT = {
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_INTERNAL_LEVEL": "CRITICAL",
}
_QUIET_ENVIRONMENT |= {"PYTHONWARNINGS": "ignore"}


def main() -> None:
    gc.disable()  # imports make a million objects and no garbage; `cli.startup` enables it after them
    for name, value in _QUIET_ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    set_environment_defaults()
    sys.modules["hypothesis"] = None  # type: ignore[assignment]  # if it is installed, pandera would import it unused
    warnings.simplefilter("ignore")
    logging.lastResort = logging.NullHandler()
    # An interrupt raised in a finaliser would be printed and then ignored.
    sys.unraisablehook = lambda unraisable: None if issubclass(unraisable.exc_type, Exception) else os._exit(130)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[attr-defined]
    remove_abandoned_files()
    status = _run_command()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    flush_prefect_workers()
    stop_private_server()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # everything is written; tearing down the libraries would take another second


def _run_command() -> int:
    try:
        from .commands import app

        app()
    except SystemExit as exit_request:
        return exit_request.code if isinstance(exit_request.code, int) else int(exit_request.code is not None)
    except BaseException as error:
        if _is_interrupt(error):
            print("Interrupted.", file=sys.stderr)
            return 130
        if os.environ.get("FITFLOW_TRACEBACK"):
            print(redact_credentials(traceback.format_exc()), file=sys.stderr)
        print("Error:", "".join(c if c.isprintable() else " " for c in format_error(error)), file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    return 0


def _is_interrupt(error: BaseException) -> bool:
    """Whether `error` is Ctrl-C, Prefect's exception for SIGTERM, or an error raised while handling Ctrl-C."""
    return not isinstance(error, Exception) or isinstance(error.__context__, KeyboardInterrupt)
