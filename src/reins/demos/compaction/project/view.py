from status import is_healthy


def row(service, reply):
    return f"{service}: {'up' if is_healthy(reply) else 'down'}"
