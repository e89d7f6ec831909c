"""The errors that data can cause. Each message says where, and why."""


class GraphExportError(Exception):
    """Base of every error that a graph, a file or a class can cause."""


class ExportError(GraphExportError):
    """A value cannot be written."""


class ClassError(GraphExportError):
    """A class in a file is not allowed, or no longer fits the stored fields."""


class FormatError(GraphExportError):
    """Input is damaged, cut short, too new, or not in the format it was said to be."""


class LimitError(GraphExportError):
    """Data passes one of the stated `Limits`."""
