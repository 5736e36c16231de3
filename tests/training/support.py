"""Training rows in each shape, and TRL's real trainer as the reference for what is trained."""

import json
from functools import cache

import playground
from playground.checkpoint.hub import POCKET_FOLDER
from tests import reference
from tests.checks.support import model, user

TIDE = {
    "type": "function",
    "function": {
        "name": "tide",
        "description": "Next high tide.",
        "parameters": {
            "type": "object",
            "properties": {"port": {"type": "string", "description": "Harbour."}},
            "required": ["port"],
        },
    },
}
WIND = {
    "type": "function",
    "function": {
        "name": "wind",
        "description": "The wind.",
        "parameters": {"type": "object", "properties": {"knots": {"type": "integer", "description": "Least."}}},
    },
}


def gemma():
    return str(reference.folder())


def pair(question="Name a harbour.", answer="Wick."):
    return {"messages": [user(question), model(answer)]}


def calling(tool=TIDE, question="High tide at Wick?", **arguments):
    call = {"type": "function", "function": {"name": tool["function"]["name"], "arguments": arguments}}
    result = {"role": "tool", "name": tool["function"]["name"], "content": "14:05"}
    return {"messages": [user(question), model(tool_calls=[call]), result, model("At 14:05.")], "tools": [tool]}


def jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")
    return path


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def fixed(tmp_path, rows, name="out.jsonl", model="pocket", **options):
    report = playground.fix(jsonl(tmp_path / "in.jsonl", rows), tmp_path / name, model=model, **options)
    return report, tmp_path / name


def ids(source, row=None):
    return playground.render(source, model="pocket", row=row).ids.tolist()


def warnings(source, model=None, **options):
    """The row and code of each warning and error."""
    found = playground.check(source, model=model or gemma(), **options)
    return {(each.row, each.code) for each in found if each.severity != "note"}


@cache
def pocket():
    from transformers import AutoModelForCausalLM, AutoTokenizer

    return AutoModelForCausalLM.from_pretrained(POCKET_FOLDER), AutoTokenizer.from_pretrained(POCKET_FOLDER)


def loaded(path):
    import datasets

    kind = "parquet" if path.suffix == ".parquet" else "json"
    return datasets.load_dataset(kind, data_files=str(path), split="train", cache_dir=str(path.parent / "cache"))


def trainer(dataset, folder, **options):
    from trl import SFTConfig, SFTTrainer

    network, tokenizer = pocket()
    settings = {"max_steps": 1, "use_cpu": True, "bf16": False, "save_strategy": "no", "learning_rate": 0.0}
    config = SFTConfig(str(folder), report_to=[], gradient_checkpointing=False, **settings | options)
    return SFTTrainer(model=network, args=config, train_dataset=dataset, processing_class=tokenizer)


def first_batch(trainer):
    """All the rows in their order, through the trainer's own collator."""
    return trainer.data_collator(list(trainer.train_dataset))
