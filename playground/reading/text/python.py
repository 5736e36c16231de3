"""Python code that sends a request, or that assigns a conversation or a prompt. It is never run."""

import ast
import re
from collections.abc import Iterable, Iterator
from functools import partial
from types import UnionType
from typing import Any

from playground import limits
from playground.conversation import Json
from playground.errors import PlaygroundError
from playground.reading import bodies, formats, literals, privacy, values
from playground.reading.contents import Contents
from playground.reading.literals import Scope, Unknown
from playground.reading.opened import ConversionLog
from playground.reading.text import plain
from playground.reading.text.fences import Fence, fences
from playground.reading.text.found import Found, found_in

Span = tuple[int, int]

# The end of a client's method, and the endpoint that it calls
_ENDPOINTS = {
    r"\bresponses\.\w+": "/v1/responses",
    r"\bmessages\.(?:create|stream)": "/v1/messages",
    r"(?:^|ollama\.|client\.|Client\(\)\.)chat": "/api/chat",
    r"(?:^|ollama\.|client\.|Client\(\)\.)generate": "/api/generate",
    r"generate_content(?:_stream)?": ":generateContent",
    r"completions\.\w+|completion": "/",
}
_OF_THE_CLIENT = ("model", "stream", "device", "return_tensors", "response_model")
_CHANGING = ("append", "extend", "insert", "pop", "remove", "reverse", "sort", "clear", "update", "setdefault")
_NOTEBOOK = re.compile(r"(?m)^(?:>>>|\.\.\.|In \[\d++\]:| ++\.\.\.:)(?: |$)|^[!%](?:pip|uv|%)\b.*")
_FIRST_LINE = re.compile(r"(?m)^(?:>>> |In \[\d++\]: )?(?:import \w|from [\w.]++ import |\w++ = )")


def program(text: str) -> list[Found]:
    """Each request that the code sends. If it sends none, the conversations and prompts that it spells out."""
    return _in_code(text, Scope(), (0, len(text)))


def quoted_programs(text: str) -> list[Found]:
    """The same for code among other words. A fenced block may use the variables of earlier ones."""
    scope, blocks = Scope(), list(fences(text)) or _unfenced_code(text)
    return [found for start, end, code in blocks for found in _in_code(code, scope, (start, end))]


def _unfenced_code(text: str) -> list[Fence]:
    """From the first line that looks like Python up to the paragraph that is not."""
    if len(text) > literals.LONGEST or not (first := _FIRST_LINE.search(text)):
        return []
    lines = text[first.start() :].splitlines(keepends=True)
    if bad := literals.first_bad_line(_NOTEBOOK.sub("", "".join(lines))):
        lines = lines[: max((n for n, line in enumerate(lines[:bad]) if not line.strip()), default=bad - 1)]
    code = "".join(lines)
    return [Fence(first.start(), first.start() + len(code), code)]


def _in_code(code: str, scope: Scope, span: Span) -> list[Found]:
    if "=" not in code or len(code) > literals.LONGEST or not (tree := literals.parse(_NOTEBOOK.sub("", code))):
        return []
    earlier, sent, used = dict(scope.variables), [], set[str]()
    made_of: dict[str, set[str]] = {}  # A request's options may be put in a dict first, which holds the same messages.
    for statement in _statements(tree.body, scope):
        for call in (node for node in ast.walk(statement) if isinstance(node, ast.Call)):
            if request := _request(call, scope, span):
                arguments = [*call.args, *(each for each in call.keywords if each.arg not in _OF_THE_CLIENT)]
                used = set().union(*map(_names, arguments))
                used = used.union(*(made_of.get(name, ()) for name in used if _holds(scope, name, dict)))
                sent += _with_warnings(request, scope, used)
        made_of |= dict.fromkeys(_names(statement, ast.Store), _names(statement))
        _run(statement, scope)
    # A loop may send the last request again, with what the code has added to it since.
    sent[-1:] = _with_warnings(sent[-1:], scope, used) if used & scope.doubtful else sent[-1:]
    assigned = {name: value for name, value in scope.variables.items() if earlier.get(name) is not value}
    return sent or _with_warnings(_spelt_out(_assigned(assigned), span), scope, set(assigned))


def _with_warnings(rows: list[Found], scope: Scope, names: set[str]) -> list[Found]:
    """The rows, which are made from the variables `names`, with warnings of what only running the code would tell."""
    statements = "; ".join(f"`{each}`" for each in scope.unfollowed[:6])
    doubtful = ", ".join(f"`{each}`" for each in sorted(names & scope.doubtful)[:6])

    def read(found: Found, report: ConversionLog) -> Contents:
        if statements:
            report.loss("not-evaluated", f"The code is not run, so what these change is not shown: {statements}.")
        if doubtful:
            said = f"The code is not run, so each branch and loop was taken once. That may be wrong for {doubtful}."
            report.loss("not-evaluated", said)
        return found.read(report)

    return [each._replace(read=partial(read, each)) for each in rows]


def _statements(nodes: Iterable[ast.AST], scope: Scope, depth: int = 0) -> Iterator[ast.stmt]:
    """The simple statements in the order of the source, from inside functions and branches too."""
    limits.refuse_above(depth, limits.MAX_CODE_NESTING, "branches inside one another")
    for node in nodes:
        match node:
            case ast.Assign() | ast.AnnAssign() | ast.AugAssign() | ast.Delete() | ast.Expr() | ast.Return():
                yield node
            case ast.withitem(context_expr=value):
                yield ast.Expr(value)
            case ast.If(head) | ast.While(head) | ast.For(iter=head) | ast.AsyncFor(iter=head):
                yield ast.Expr(head)
                yield from _branch(node.body, scope, depth)
                yield from _branch(node.orelse, scope, depth)
            case ast.ExceptHandler(body=body) | ast.match_case(body=body):
                yield from _branch(body, scope, depth)
            case _ if not isinstance(node, ast.expr):
                yield from _statements(ast.iter_child_nodes(node), scope, depth)


def _branch(body: list[ast.stmt], scope: Scope, depth: int) -> Iterator[ast.stmt]:
    """The statements of a block that may run any number of times. Afterwards, what it changed is in doubt."""
    is_older: dict[str, bool] = {}
    for statement in _statements(body, scope, depth + 1):
        for name in _targets(statement):
            is_older.setdefault(name, name in scope.variables)
        yield statement
    scope.doubtful |= {name for name, older in is_older.items() if older}


def _names(node: ast.AST, use: type[ast.expr_context] = ast.Load) -> set[str]:
    """The variables that a piece of code reads, or with `ast.Store` assigns."""
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, use)}


def _targets(statement: ast.stmt) -> set[str]:
    """The variables that a statement assigns or changes."""
    return _names(statement, ast.Store).union(_changed_names(statement))


def _run(statement: ast.stmt, scope: Scope) -> None:
    """Follow an assignment or an append. Any other change to a known list or dict is noted as not followed."""
    variables = scope.variables
    if _names(statement) & scope.doubtful:
        scope.doubtful |= _targets(statement)
    elif not isinstance(statement, ast.AugAssign):
        scope.doubtful -= _names(statement, ast.Store)
    match statement:
        case ast.Assign(targets=[ast.Subscript(ast.Name(id=name), key)], value=node) if _holds(scope, name, dict):
            variables[name][str(scope.value(key))] = scope.value(node)
            return
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(id=name), "append" | "extend" as method), [node])) if _holds(
            scope, name, list
        ):
            value = scope.value(node)
            variables[name] += value if method == "extend" and isinstance(value, list) else [value]
            return
    if any(_holds(scope, name, list | dict) for name in _changed_names(statement)):
        scope.unfollowed.append(literals.source_of(statement))
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)], value=node) | ast.AnnAssign(
            ast.Name(id=name), _, ast.expr() as node
        ):
            variables[name] = scope.value(node)
        case ast.AugAssign(target=ast.Name(id=name) as target, op=op, value=node):
            variables[name] = scope.value(ast.BinOp(target, op, node))


def _holds(scope: Scope, name: str, kind: type | UnionType) -> bool:
    return isinstance(scope.variables.get(name), kind)


def _changed_names(statement: ast.stmt) -> Iterator[str]:
    """The variables whose items a statement sets or deletes, or changes by a method such as `insert`."""
    for node in ast.walk(statement):
        match node:
            case ast.Subscript(owner, _, ast.Store() | ast.Del()):
                pass
            case ast.Call(ast.Attribute(owner, method)) if method in _CHANGING:
                pass
            case _:
                continue
        while isinstance(owner, ast.Subscript):
            owner = owner.value
        if isinstance(owner, ast.Name):
            yield owner.id


def _request(call: ast.Call, scope: Scope, span: Span) -> list[Found]:
    """The request that a call sends, if it sends one."""
    name, given = literals.name_of(call), {each.arg for each in call.keywords}
    if name == "apply_chat_template":
        body, url = scope.keywords(call), ""
        body["messages"] = scope.value(call.args[0]) if call.args else body.pop("conversation", Unknown("{…}"))
        body.setdefault("add_generation_prompt", False)  # transformers' default
    elif name in ("post", "request", "stream") and given & {"json", "data"}:
        url = "".join(str(scope.value(each)) for each in call.args) or str(scope.keywords(call).get("url", "/"))
        node = next(each.value for each in call.keywords if each.arg in ("json", "data"))
        dumped = isinstance(node, ast.Call) and literals.name_of(node) == "dumps" and node.args
        body = scope.value(dumped[0] if dumped else node)
        body = values.decoded(body)
    elif given & {"messages", "contents"} or ("model" in given and given & {"input", "prompt"}) or None in given:
        method = ".".join(re.findall(r"\w+(?:\(\))?", re.sub(r"\(.*\)", "()", ast.unparse(call.func))))
        known = next((url for pattern, url in _ENDPOINTS.items() if re.search(f"(?:{pattern})$", method)), None)
        if known is None and (None in given or name[:1].isupper() or name == "dict"):
            return []
        body, url = scope.keywords(call), known or "/"
        if isinstance(body.get("extra_body"), dict):  # The client unpacks it.
            body |= body.pop("extra_body")
    else:
        return []
    if not isinstance(body, dict):
        return []
    return [found_in("Python code", *span, lambda report: _known_body(body, report), url)]


def _known_body(body: Json, report: ConversionLog) -> Json:
    """A request without the arguments that are unknown as a whole."""
    known = {}
    for key, value in body.items():
        # Gemini's `contents` may also list the parts of one question, such as a picture and a text.
        if key == "messages" or (key == "contents" and (_has_gap(value) or not isinstance(value, list))):
            _refuse_unknown(value)
        if type(value) is not Unknown or key in ("prompt", "input", "system", "instructions"):
            known[key] = literals.reported(value, report) if not privacy.is_transport(key) else value
        elif key not in _OF_THE_CLIENT and not privacy.is_transport(key):
            literals.reported(privacy.without_credentials({key: value}, report), report)
    return known


def _refuse_unknown(messages: Any) -> None:
    """Raise if messages are missing, since checks of the others would find faults that the real request has not."""
    for each in messages if isinstance(messages, list) else [messages]:
        if type(each) is Unknown:
            raise PlaygroundError(
                f"The code sends {each[1:-1]}, but does not spell out what that holds. "
                "Print the messages as they are sent, and open that."
            )


def _has_gap(value: Any) -> bool:
    """Whether this is a list of messages, of which some are unknown."""
    has_message = isinstance(value, list) and any(isinstance(each, dict) and "role" in each for each in value)
    return has_message and Unknown in map(type, value)


def _assigned(variables: Json) -> list[Any]:
    """The variables' values, with a list of tools joined to the list of messages that it was written for."""
    if isinstance(variables.get("messages"), list) and isinstance(variables.get("tools"), list):
        both = {key: variables.pop(key) for key in ("messages", "tools")}
        return [both, *variables.values()]
    return list(variables.values())


def _spelt_out(candidates: list[Any], span: Span) -> list[Found]:
    """Of values that may be parts of one another, those of the most complete sort."""
    if gapped := [each for each in candidates if _has_gap(each.get("messages") if isinstance(each, dict) else each)]:
        body = gapped[-1] if isinstance(gapped[-1], dict) else {"messages": gapped[-1]}
        return [found_in("Python code", *span, partial(_known_body, body))]
    texts = [
        each for each in candidates if isinstance(each, str) and (plain.MARKER.search(each) or plain.template(each))
    ]
    data = [each for each in candidates if each and isinstance(each, dict | list) and bodies.is_recognised(each)]
    wholes = [each for each in data if isinstance(each, dict) and not formats.list_key(each)]
    lists = [each for each in data if isinstance(each, list) and (isinstance(each[0], dict) or len(each) > 3)]

    def of_data(value: Any) -> Found:
        read = _known_body if isinstance(value, dict) else literals.reported
        return found_in("Python code", *span, lambda report: read(value, report))

    def of_text(text: str) -> Found:
        def read(report: ConversionLog) -> Contents:
            literals.reported(text, report)
            contents = plain.read_string(str(text), report)
            contents.format += " in Python code"
            return contents

        return Found(*span, read)

    return [*map(of_data, wholes or lists)] or [*map(of_text, texts)] or [*map(of_data, data[:1])]
