"""Where the grammar writes its nodes and problems."""

from dataclasses import dataclass, field
from typing import Any

from playground.syntax.nodes import Call, InvalidNode, Node, Problem
from playground.syntax.tokens import Part


@dataclass(slots=True)
class NodeWriter:
    """Collects nodes and problems, and keeps track of the position and the role that they belong to."""

    role: str | None
    cursor: int = 0  # where the next node starts; negative in the part of a call that the prompt wrote
    nodes: list[Node] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def node(self, kind: type[Node], length: int, part: Part, /, **fields: Any) -> None:
        """Add a node that covers the next `length` characters."""
        start, self.cursor = self.cursor, self.cursor + length
        self.nodes.append(kind(start=max(start, 0), end=max(self.cursor, 0), role=self.role, part=part, **fields))

    def problem(
        self,
        code: str,
        message: str,
        raw: str,
        *,
        offset: int = 0,
        position: int = 0,
        harmless: bool = True,
        repair: Call | str | None = None,
    ) -> Problem:
        """Report `raw`, which lies `offset` characters into the next node and goes wrong `position` further on."""
        start = self.cursor + offset
        problem = Problem(
            code=code,
            message=message,
            start=max(start, 0),
            end=max(start + len(raw), 0),
            position=max(start + position, 0),
            raw=raw,
            harmless=harmless,
            repair=repair,
        )
        self.problems.append(problem)
        return problem

    def invalid(self, part: Part, problem: Problem, *, in_answer: bool = False) -> None:
        """Add a node that covers a problem's text."""
        self.node(InvalidNode, len(problem.raw), part, problem=problem, in_answer=in_answer)

    def stray(self, token: str, part: Part, hint: str = "") -> None:
        """Report a control token that has no place here, and add its node."""
        self.invalid(part, self.problem("stray-token", f"{token} has no place here.{hint}", token))
