"""What `reins verify` shows: its progress, and its report as JSON, Markdown, HTML or for GitHub."""
