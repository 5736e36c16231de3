"""The page: Gradio serves it and queues its runs, Python decides what it shows, and static/ draws it."""
