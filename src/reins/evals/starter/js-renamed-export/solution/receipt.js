const { formatCents } = require("./money");

function receiptLine(item) {
  return `${item.name}: ${formatCents(item.cents)}`;
}

module.exports = { receiptLine };
