"""A session in forms that can leave the machine. Each is a function of a masked `Record`.

record              loads one; start here
changes, diffs      what each task changed, file by file
secrets, masking    finding secrets, and taking them out
tasks, evidence     whether each task worked, and why
steps               who did what, in order
markdown, atif      two of the formats; the page is in ../viewer/
"""
