"""How a learner solves each lesson."""

PORTED = "<bos><|turn>system\nBe kind.<turn|>\n<|turn>user\nHello.<turn|>\n<|turn>model\n"


SOLUTIONS = {
    "01-tokens": lambda p: [p.composer.fill("Hello, 2026."), p.token("6").click()],
    "02-turns": lambda p: p.press("Start with one <bos>", "Open a model turn"),
    "03-system": lambda p: [p.press("System"), p.page.keyboard.type("You are a pirate.")],
    "04-thinking": lambda p: [p.press("Think"), p.token("<|think|>").click()],
    "05-old-thoughts": lambda p: p.composer.fill("Thanks."),
    "06-low": lambda p: [p.press("Low"), p.composer.fill("Summary: it was 42.\n\nWhat is 42 + 9?")],
    "07-declaring": lambda p: [p.press("Rewrite the schema"), p.token('<|"|>').first.click()],
    "08-cycle": lambda p: p.field("Result").fill('{"sky": "rain", "temperature": 9}'),
    "09-forgery": lambda p: p.press("Keep as plain text"),
    "10-images": lambda p: p.field("Image budget").select_option("140"),
    "11-audio": lambda p: [
        p.menu("Trim"),
        p.field("To (seconds)").fill("1"),
        p.press("Keep this part"),
        p.menu("Attach", "Fill in the transcription prompt"),
    ],
    "12-gemma-3": lambda p: p.composer.fill(PORTED),
    "13-training": lambda p: p.field("Role").nth(1).select_option("assistant"),
    "14-why": lambda p: p.field("Thought").fill("This is a small sum. Tens first, then ones."),
    "15-experiments": lambda p: [
        p.press("Think", "+ model message"),
        p.field("Model text").fill("42"),
        p.page.get_by_title("Add to this message").last.click(),
        p.press("Thought"),
        p.field("Thought").fill("Add them."),
    ],
}
