import unittest

from slug import slugify


class HiddenTest(unittest.TestCase):
    def test_ends(self):
        self.assertEqual(slugify("  Top 10 tips!  "), "top-10-tips")

    def test_runs(self):
        self.assertEqual(slugify("a -- b/c"), "a-b-c")

    def test_nothing(self):
        self.assertEqual(slugify("?!"), "")
