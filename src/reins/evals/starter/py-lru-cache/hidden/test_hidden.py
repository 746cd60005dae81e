import unittest

from cache import Cache


class HiddenTest(unittest.TestCase):
    def test_writing(self):
        cache = Cache(2)
        for key, value in [("a", 1), ("b", 2), ("a", 9), ("c", 3)]:
            cache.put(key, value)
        self.assertEqual((cache.get("a"), cache.get("b")), (9, None))

    def test_miss(self):
        cache = Cache(1)
        cache.put("a", 1)
        self.assertIsNone(cache.get("z"))
        self.assertEqual(cache.get("a"), 1)
