"""One class for each kind of failure. A message names the cause."""


class Error(Exception):
    """Any failure of Skipstone's. The connection stays usable."""


class InvalidInputError(Error, ValueError):
    """A statement, argument or value is wrong."""


class NotFoundError(Error):
    """A table, file or snapshot does not exist."""


class UnsupportedError(Error):
    """A feature that Skipstone lacks."""


class CorruptError(Error):
    """A file is damaged, or past a stated limit."""


class StorageError(Error):
    """The file system or a server failed, or memory ran out."""


class ConflictError(Error):
    """Another writer came first. Nothing was committed, and a retry is safe."""


class CommitUnknownError(Error):
    """The commit may or may not have happened. Look at table_snapshots before a retry."""


class RefusedError(Error):
    """A catalog or an object store denied access."""


def class_of(kind: int) -> type[Error]:
    """By the order of ErrorKind in skipstone/error.h."""
    cancelled = Error
    return (
        InvalidInputError,
        NotFoundError,
        UnsupportedError,
        CorruptError,
        StorageError,
        ConflictError,
        CommitUnknownError,
        cancelled,
        RefusedError,
    )[kind]
