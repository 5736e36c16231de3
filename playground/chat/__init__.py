"""Running a conversation: generating, reading the reply and calling tools."""
