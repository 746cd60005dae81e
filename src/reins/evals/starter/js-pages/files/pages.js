function pageCount(items, perPage) {
  return Math.floor(items.length / perPage);
}

// Pages are numbered from 1.
function page(items, number, perPage) {
  const start = number * perPage;
  return items.slice(start, start + perPage);
}

module.exports = { page, pageCount };
