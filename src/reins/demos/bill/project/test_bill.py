import unittest

from bill import split_bill


class BillTest(unittest.TestCase):
    def test_no_tip(self):
        self.assertEqual(split_bill(90, 3, 0), 30)

    def test_ten_percent_tip(self):
        self.assertEqual(split_bill(100, 4, 10), 27.5)
