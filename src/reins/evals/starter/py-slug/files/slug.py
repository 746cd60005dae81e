def slugify(title):
    """Lower-case the title and join its runs of letters and digits with single hyphens."""
    raise NotImplementedError
