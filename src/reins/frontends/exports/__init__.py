"""A session in forms that can leave the machine. Each is a function of a masked `Record`."""
