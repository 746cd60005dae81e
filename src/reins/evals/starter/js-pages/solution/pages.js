function pageCount(items, perPage) {
  return Math.ceil(items.length / perPage);
}

// Pages are numbered from 1.
function page(items, number, perPage) {
  const start = (number - 1) * perPage;
  return items.slice(start, start + perPage);
}

module.exports = { page, pageCount };
