import unittest

from dates import days_in_year, is_leap


class HiddenTest(unittest.TestCase):
    def test_every_fourth_century(self):
        self.assertTrue(is_leap(2000))
        self.assertTrue(is_leap(2400))

    def test_others(self):
        self.assertFalse(is_leap(2100))
        self.assertFalse(is_leap(2023))
        self.assertEqual(days_in_year(1996), 366)
