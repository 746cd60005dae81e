def is_healthy(reply):
    return reply == "ok"
