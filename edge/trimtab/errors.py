"""Faults that a user can put right. Any other exception is a fault in trimtab."""

EXIT_CONFIGURATION = 78  # EX_CONFIG: the systemd unit does not restart on it


class UserError(Exception):
    """Its message names the file, the place, the value and the remedy, and is shown without a traceback."""

    exit_code = 1


class SiteError(UserError):
    """The site file, or something that it names, cannot be used. Starting again would not help."""

    exit_code = EXIT_CONFIGURATION


class BundleError(UserError):
    """A bundle is missing, damaged, or does not fit its use."""
