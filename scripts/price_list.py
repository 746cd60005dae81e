"""Write `models/price_list.json`: the installed genai-prices's answers for the usual models."""

import msgspec

from reins.models.catalogue import known_models
from reins.models.price_list import SHIPPED, ask_package

rows = [f'  "{name}": {msgspec.json.encode(ask_package(name)).decode()}' for name in known_models()]
SHIPPED.write_text("{\n" + ",\n".join(rows) + "\n}\n")
