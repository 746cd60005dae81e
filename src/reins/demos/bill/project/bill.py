def split_bill(total, people, tip_percent):
    """What each person pays, with the tip."""
    tip = total * tip_percent
    return (total + tip) / people
