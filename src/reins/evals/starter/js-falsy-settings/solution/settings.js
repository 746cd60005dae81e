function withDefaults(given) {
  return {
    volume: given.volume ?? 5,
    subtitles: given.subtitles ?? true,
    prefix: given.prefix ?? "track",
  };
}

module.exports = { withDefaults };
