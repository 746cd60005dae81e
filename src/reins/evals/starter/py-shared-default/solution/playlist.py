class Playlist:
    def __init__(self, name, songs=()):
        self.name = name
        self.songs = list(songs)

    def add(self, song):
        self.songs.append(song)
