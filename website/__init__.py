"""Builds the course's static site from the stored notebooks and the docs. It runs no cell."""


class SiteError(Exception):
    """The site was not built, for a reason that the reader can act on."""
