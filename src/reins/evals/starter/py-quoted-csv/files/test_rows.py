import unittest

from rows import read_rows


class RowsTest(unittest.TestCase):
    def test_comma(self):
        rows = read_rows('item,price\n"nuts, salted",3\n')
        self.assertEqual(rows, [{"item": "nuts, salted", "price": "3"}])
