import unittest

from account import Account


class AccountTest(unittest.TestCase):
    def test_too_much(self):
        with self.assertRaises(ValueError):
            Account(50).withdraw(80)
