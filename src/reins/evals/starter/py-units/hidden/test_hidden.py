import unittest

from trip import total_km


class HiddenTest(unittest.TestCase):
    def test_miles(self):
        self.assertAlmostEqual(total_km([(10, "mile")]), 16.09344)

    def test_cause(self):
        from units import to_metres

        self.assertEqual(to_metres(3, "km"), 3000)
