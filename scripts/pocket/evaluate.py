"""Measure the pocket model's skills on held-out prompts: python -m scripts.pocket.evaluate"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator

from playground import syntax
from playground.chat.phrases import THINK_BRIEFLY
from playground.checkpoint import POCKET, load
from playground.engines.local import LocalEngine
from scripts.pocket.exam import SKILLS, Case, cases


def thinking(case: Case, reply: syntax.Reply) -> Iterator[tuple[str, bool]]:
    """Every reply is also marked for how it thinks. A full thought has two lines, and a brief one has one."""
    yield "Thinks when Think is on, and only then", (reply.thought is not None) == case.setting.think
    if case.setting.think and case.thought_budget is None:
        lines = len((reply.thought or "").splitlines())
        if not case.setting.brief:
            yield "Thinks in full unless told otherwise", lines == 2
        elif THINK_BRIEFLY in case.setting.system:
            yield "Thinks briefly with Low's instruction", lines == 1
        else:
            yield "Thinks briefly when told in other words", lines == 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=POCKET, help="a folder that training wrote")
    parser.add_argument("--count", type=int, default=100, help="prompts for each skill and column")
    parser.add_argument("--budget", type=int, help="soft tokens for a picture")
    parser.add_argument("--earlier", type=int, nargs=2, default=[1, 4], help="fewest and most turns before a later one")
    parser.add_argument("--skill", default="", help="only skills with this text in their name")
    parser.add_argument("--failures", action="store_true", help="print each wrong reply to stderr")
    arguments = parser.parse_args()

    engine = LocalEngine(load(arguments.model))
    columns = range(1), range(arguments.earlier[0], arguments.earlier[1] + 1)
    marks: dict[str, dict[range, list[bool]]] = defaultdict(lambda: {earlier: [] for earlier in columns})

    def report(name: str) -> None:
        cells = (f"{sum(some) / len(some):.1%} of {len(some)}" if some else "–" for some in marks[name].values())
        print("|", " | ".join([name, *cells]), "|", flush=True)

    print("| Skill | First turn | Later turn |\n|---|---|---|")
    for name in (name for name in SKILLS if arguments.skill in name):
        for earlier in columns[:1] if SKILLS[name].alone else columns:
            for case in cases(name, arguments.count, earlier, arguments.budget):
                reply = case.reply(engine)
                for row, right in [(name, case.is_solved_by(reply)), *thinking(case, reply)]:
                    marks[row][earlier].append(right)
                    if arguments.failures and not right:
                        last = case.conversation.messages[-1]
                        print(f"{row}: {last.text or last.tool_responses!r} -> {reply}", file=sys.stderr)
        report(name)
    for row in sorted(marks.keys() - SKILLS.keys()):
        report(row)


if __name__ == "__main__":
    main()
