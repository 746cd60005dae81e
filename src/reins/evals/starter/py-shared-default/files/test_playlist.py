import unittest

from playlist import Playlist


class PlaylistTest(unittest.TestCase):
    def test_separate(self):
        Playlist("morning").add("Aubade")
        self.assertEqual(Playlist("evening").songs, [])
