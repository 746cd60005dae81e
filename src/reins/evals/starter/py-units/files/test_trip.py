import unittest

from trip import total_km


class TripTest(unittest.TestCase):
    def test_mixed(self):
        self.assertAlmostEqual(total_km([(2, "km"), (500, "m")]), 2.5)
