"""Failures that a user can put right. The command line prints these without a traceback."""


class CapsuleError(Exception):
    """The message says what happened and what to do next."""


class InputError(CapsuleError, ValueError):
    """A file, array or option that cannot be used as it is."""


class PinError(CapsuleError):
    """Bytes or settings that are not the ones that were locked."""


class SetupError(CapsuleError):
    """The machine lacks something: a device, a package, a download or a writable folder."""
