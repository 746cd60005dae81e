import unittest

from averages import median


class HiddenTest(unittest.TestCase):
    def test_pairs(self):
        self.assertEqual(median([10, 20]), 15)
        self.assertEqual(median([-4, 9, -2, 0, 7, 1]), 0.5)

    def test_one(self):
        self.assertEqual(median([7]), 7)

    def test_argument(self):
        values = [3, 1, 2]
        median(values)
        self.assertEqual(values, [3, 1, 2])
