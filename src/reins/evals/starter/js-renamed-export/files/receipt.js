const { formatMoney } = require("./money");

function receiptLine(item) {
  return `${item.name}: ${formatMoney(item.cents)}`;
}

module.exports = { receiptLine };
