import unittest

from rows import read_rows


class HiddenTest(unittest.TestCase):
    def test_plain(self):
        self.assertEqual(read_rows("a,b\n1,2\n3,4"), [{"a": "1", "b": "2"}, {"a": "3", "b": "4"}])

    def test_doubled_quote(self):
        self.assertEqual(read_rows('size\n"9"" nail"\n'), [{"size": '9" nail'}])
