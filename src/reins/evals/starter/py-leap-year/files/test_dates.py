import unittest

from dates import days_in_year, is_leap


class DatesTest(unittest.TestCase):
    def test_ordinary(self):
        self.assertTrue(is_leap(2024))

    def test_century(self):
        self.assertEqual(days_in_year(1900), 365)
