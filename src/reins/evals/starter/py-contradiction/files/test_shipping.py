import unittest

from shipping import shipping_cost


class ShippingTest(unittest.TestCase):
    def test_price_list(self):
        self.assertEqual(shipping_cost(2), 7)

    def test_brochure(self):
        self.assertEqual(shipping_cost(2), 9)
