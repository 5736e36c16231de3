"""Chat JSON as people write it, made into a `Conversation`. Every format's messages pass through here."""
