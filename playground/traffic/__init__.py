"""An application's requests to a model: passing them on or answering them, recording them, and checking them.

proxy.py and completions.py answer a request, and hand the `Exchange` to recorder.py. Its worker process (worker.py)
makes a line of a recording from it (recording.py) and checks that line (steps.py), as `check` does for a file.
"""
