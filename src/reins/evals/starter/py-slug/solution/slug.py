import re


def slugify(title):
    """Lower-case the title and join its runs of letters and digits with single hyphens."""
    return "-".join(re.findall(r"[^\W_]+", title.lower()))
