def read_rows(text):
    """One dict for each line after the header."""
    header, *lines = [line.split(",") for line in text.splitlines()]
    return [dict(zip(header, line)) for line in lines]
