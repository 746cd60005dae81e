// The highest `count` scores, highest first. The input is left as it was.
function topScores(scores, count) {
  return [...scores].sort().reverse().slice(0, count);
}

module.exports = { topScores };
