"""Declaring tools on the page, and finding what may answer their calls."""

import threading
from functools import cache

from playground.chat import tools as calling
from playground.chat.samples import DECLARATIONS, SAMPLES
from playground.chat.tools import Implementation, Toolbox
from playground.conversation import Tool
from playground.errors import PlaygroundError
from playground.reading import read_tools
from playground.ui.cards import CallForm, Form, ResultForm, as_text, value_of
from playground.ui.context import Json, RequestContext, route
from playground.ui.editor_state import EditorState, ToolForm

# In the menu, and beside a call
_SAMPLE_LABELS = {
    "get_weather": ("Weather (sample data)", "Use sample data"),
    "calculate": ("Calculator", "Use the calculator"),
    "get_time": ("Clock", "Use the clock"),
}


@cache
def _declared(function: Implementation) -> Tool:
    return DECLARATIONS.get(function) or calling.declare(function)


class Parameter(Form):
    name: str
    type: str
    description: str
    values: str
    required: bool

    def schema_(self) -> Json:
        allowed = [value.strip() for value in self.values.split(",") if value.strip() and self.type == "string"]
        schema = {"type": self.type, "description": self.description.strip(), "enum": allowed}
        return {key: value for key, value in schema.items() if value}


class SimpleTool(Form):
    name: str
    description: str
    parameters: list[Parameter]

    def tool(self) -> Json:
        named = [(each.name.strip(), each) for each in self.parameters if each.name.strip() or each.description.strip()]
        properties = {name: each.schema_() for name, each in named}
        if "" in properties or len(properties) < len(named):
            raise PlaygroundError("Every parameter needs a name of its own.")
        required = [name for name, each in named if each.required]
        parameters = {"type": "object", "properties": properties} | ({"required": required} if required else {})
        function = {"name": self.name.strip(), "description": self.description.strip(), "parameters": parameters}
        return {"type": "function", "function": function}


@route
def tools(visit: RequestContext, text: str = "", form: SimpleTool | None = None) -> Json:
    if not (found := read_tools(as_text(form.tool()) if form else text)):
        raise PlaygroundError("There is no tool here.")
    return {"tools": [ToolForm.of(Tool(tool)).model_dump() for tool in found]}


@route
def answer(visit: RequestContext, call: CallForm) -> Json:
    """The result of one call, when a person asks for it."""
    declared = [form.tool for form in visit.desk.tools]
    box = Toolbox(functions={tool.name: found for tool in declared if (found := _function(visit, tool))})
    function = call.call().function
    if function.name in [tool.name for tool in declared] and function.name not in box.functions:
        raise PlaygroundError(f"No function answers {function.name}. Type its result.")
    return {"result": ResultForm.of(box.answer(function, declared, threading.Event())).model_dump()}


@route
def with_own_tools(visit: RequestContext) -> Json:
    others = [form for form in visit.desk.tools if form.tool.name not in own_functions(visit)]
    return {"tools": [form.model_dump() for form in (*others, *own_tools(visit))]}


def own_functions(visit: RequestContext) -> dict[str, Implementation]:
    """Those of --tools."""
    return dict(visit.host.functions) if visit.trusted or visit.host.public_tools else {}


def own_tools(visit: RequestContext) -> list[ToolForm]:
    return [ToolForm.of(_declared(function), answer="function") for function in own_functions(visit).values()]


def offered(visit: RequestContext) -> list[Json]:
    samples = [ToolForm.of(_declared(sample)) for sample in SAMPLES if sample.__name__ not in own_functions(visit)]
    return [
        {
            "name": name,
            "label": name if name in own_functions(visit) else _SAMPLE_LABELS[name][0],
            "tool": form.model_dump(),
        }
        for form in (*samples, *own_tools(visit))
        for name in [form.tool.name]
    ]


def _sample(tool: Tool) -> Implementation | None:
    """Only for its own declaration: a stranger's get_weather must not be answered with made-up data."""
    return next((sample for sample in SAMPLES if _declared(sample) == tool), None)


def _function(visit: RequestContext, tool: Tool) -> Implementation | None:
    return own_functions(visit).get(tool.name) or _sample(tool)


def function_label(visit: RequestContext, tool: Tool) -> str | None:
    if tool.name in own_functions(visit):
        return "Run its function"
    return _SAMPLE_LABELS[tool.name][1] if _sample(tool) else None


def with_samples_running(desk: EditorState) -> EditorState:
    forms = [form.model_copy(update={"answer": "function"}) if _sample(form.tool) else form for form in desk.tools]
    return desk.model_copy(update={"tools": forms})


def toolbox(visit: RequestContext) -> Toolbox:
    forms = visit.desk.tools if visit.desk.tools_on else []
    automatic = [form.tool for form in forms if form.answer == "function"]
    return Toolbox(
        functions={tool.name: found for tool in automatic if (found := _function(visit, tool))},
        saved={form.tool.name: value_of(form.saved) for form in forms if form.answer == "saved" and form.saved},
    )


def signature(tool: Tool) -> str:
    match tool.parameters:
        case {"properties": dict(properties)} as schema:
            required = schema["required"] if isinstance(schema.get("required"), list) else ()
            return f"{tool.name}({', '.join(name if name in required else f'{name}?' for name in properties)})"
    return f"{tool.name}()"
