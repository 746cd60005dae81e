from units import to_metres


def total_km(legs):
    """Each leg is (amount, unit)."""
    return sum(to_metres(amount, unit) for amount, unit in legs) / 1000
