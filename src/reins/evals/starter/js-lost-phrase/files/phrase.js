const phrase = "";

module.exports = { phrase };
