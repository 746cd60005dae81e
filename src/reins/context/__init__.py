"""What the model reads: the prompt, instructions, skills, and keeping it all in the window."""
