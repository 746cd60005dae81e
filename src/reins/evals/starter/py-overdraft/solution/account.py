class Account:
    def __init__(self, balance):
        self.balance = balance

    def withdraw(self, amount):
        if not 0 < amount <= self.balance:
            raise ValueError(f"cannot withdraw {amount}")
        self.balance -= amount
        return self.balance
