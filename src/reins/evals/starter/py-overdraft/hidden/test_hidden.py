import unittest

from account import Account


class HiddenTest(unittest.TestCase):
    def test_everything(self):
        self.assertEqual(Account(50).withdraw(50), 0)

    def test_refused(self):
        account = Account(50)
        for amount in (0, -5, 51):
            with self.assertRaises(ValueError):
                account.withdraw(amount)
        self.assertEqual(account.balance, 50)
