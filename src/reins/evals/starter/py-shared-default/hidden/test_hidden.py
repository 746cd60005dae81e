import unittest

from playlist import Playlist


class HiddenTest(unittest.TestCase):
    def test_first_songs(self):
        playlist = Playlist("walk", ["March"])
        playlist.add("Reel")
        self.assertEqual(playlist.songs, ["March", "Reel"])

    def test_both_alive(self):
        one, two = Playlist("one"), Playlist("two")
        one.add("Jig")
        self.assertEqual((one.songs, two.songs), (["Jig"], []))
