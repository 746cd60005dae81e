"""Pure logic: no I/O and no clock. Everything here is a function of the session's events."""
