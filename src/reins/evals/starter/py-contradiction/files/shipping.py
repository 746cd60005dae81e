def shipping_cost(kilograms):
    return 3 + 2 * kilograms
