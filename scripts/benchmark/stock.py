"""The peers of the page: `stock.py MODEL FILE --port P` is what one would write with Gradio's own components, and
`stock.py --port P` is the smallest app that there can be."""

import json
import sys
import threading
from pathlib import Path
from typing import Any

import gradio as gr


def highlighter(model: str, file: str) -> gr.Blocks:
    from transformers import AutoTokenizer

    tokenizer: Any = AutoTokenizer.from_pretrained(model)
    special = set(tokenizer.added_tokens_decoder)
    *earlier, last = json.loads(Path(file).read_bytes())

    def show(text: str) -> list[Any]:
        messages = [*earlier, last | {"content": text}]
        ids = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)
        pieces = tokenizer.convert_ids_to_tokens(ids)
        return [(piece, "control" if id in special else "text") for id, piece in zip(ids, pieces, strict=True)]

    app = gr.Blocks()
    with app:
        box = gr.Textbox(last["content"], lines=3, max_lines=3, elem_id="text")
        stream = gr.HighlightedText(show(last["content"]), show_inline_category=False, elem_id="stream")
        box.input(show, box, stream, trigger_mode="always_last", show_progress="hidden")
    return app


if __name__ == "__main__":
    *arguments, _option, port = sys.argv[1:]
    app = highlighter(*arguments) if arguments else gr.Interface(lambda text: text, "text", "text")
    url = app.launch(server_port=int(port), prevent_thread_lock=True, quiet=True)[1]
    print(f"It is at {url}", file=sys.stderr, flush=True)
    threading.Event().wait()
