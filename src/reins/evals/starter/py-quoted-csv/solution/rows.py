import csv
import io


def read_rows(text):
    """One dict for each line after the header."""
    header, *lines = csv.reader(io.StringIO(text))
    return [dict(zip(header, line)) for line in lines]
