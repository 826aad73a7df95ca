"""The errors that a user can cause."""


class GlcnnError(Exception):
    """Base of every error that a user can cause."""


class ModelError(GlcnnError):
    """A model cannot be read, or cannot run as asked."""


class InputError(GlcnnError):
    """An image, array, data set or option is not what was expected."""


class DeviceError(GlcnnError):
    """The GL driver is missing, or failed."""


class LimitError(GlcnnError):
    """The job does not fit the target's textures or memory."""


class NumericError(GlcnnError):
    """A result overflowed or is not finite."""
