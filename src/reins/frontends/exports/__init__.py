"""A session in forms that can leave the machine. Each is a function of a masked `Record`.

Start with record.py, which loads one and hides its keys with masking.py. tasks.py and steps.py
work out what to show. markdown.py, atif.py and ../viewer/ are the formats.
"""
