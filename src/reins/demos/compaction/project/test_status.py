import unittest

from view import row


class StatusTest(unittest.TestCase):
    def test_a_healthy_service_is_up(self):
        for reply in ["ok", "ok\n", "OK", "OK\n", " OK", "OK\r\n", "Ok", "Ok\n"]:
            with self.subTest(reply=reply):
                self.assertTrue(row("mail", reply) == "mail: up", f"{reply!r} is shown as down")

    def test_any_other_service_is_down(self):
        self.assertEqual(row("mail", "not ok"), "mail: down")
