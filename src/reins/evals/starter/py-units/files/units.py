METRES_IN = {"m": 1, "km": 1000, "mile": 1609.344}


def to_metres(amount, unit):
    return amount / METRES_IN[unit]
