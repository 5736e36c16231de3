"""A chat with its exact tokens beside it. Run it with `python examples/chat_with_tokens.py [MODEL]`."""

import sys

import gradio as gr

import playground

MODEL = sys.argv[1] if len(sys.argv) > 1 else "pocket"


def answer(message, history):
    """The model's reply, and the tokens of the conversation that ends in it."""
    messages = [{"role": each["role"], "content": each["content"]} for each in history]
    try:
        turn = playground.run([*messages, {"role": "user", "content": message}], model=MODEL)
    except playground.PlaygroundError as error:
        raise gr.Error(str(error)) from error
    return turn.replies[-1].content, playground.render(turn.document, model=MODEL)


with gr.Blocks(title="Chat with tokens") as demo:
    tokens = playground.TokenStream(height=520, render=False)
    with gr.Row():
        with gr.Column():
            gr.ChatInterface(answer, additional_outputs=[tokens])
        with gr.Column():
            tokens.render()

if __name__ == "__main__":
    demo.launch()
