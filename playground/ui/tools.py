"""Declaring tools on the page, and finding what may answer their calls."""

import threading
from collections import Counter

from pydantic import BaseModel

from playground.chat.samples import DECLARATIONS
from playground.chat.tools import Implementation, Toolbox
from playground.conversation import Json, Tool
from playground.errors import PlaygroundError
from playground.reading import read_tools, values
from playground.ui.cards import EditableCall, EditableResult, json_text
from playground.ui.context import Caller, PageRequest, RequestContext
from playground.ui.editor_state import EditableTool, EditorState
from playground.ui.routing import page_router

router = page_router()

# In the menu, and beside a call
_SAMPLE_LABELS = {
    "get_weather": ("Weather (sample data)", "Use sample data"),
    "calculate": ("Calculator", "Use the calculator"),
    "get_time": ("Clock", "Use the clock"),
}


class Parameter(BaseModel):
    """A row of the form for a tool. `values` lists the allowed strings, with commas between them."""

    name: str
    type: str
    description: str
    values: str
    required: bool

    def json_schema(self) -> Json:
        allowed = [value.strip() for value in self.values.split(",") if value.strip() and self.type == "string"]
        schema = {"type": self.type, "description": self.description.strip(), "enum": allowed}
        return {key: value for key, value in schema.items() if value}


class SimpleTool(BaseModel):
    """A tool as it is filled in on a form, without any JSON."""

    name: str
    description: str
    parameters: list[Parameter]

    def declaration(self) -> Json:
        if not self.name.strip():
            raise PlaygroundError("Fill in the tool's Name.")
        named = [(each.name.strip(), each) for each in self.parameters if each.name.strip() or each.description.strip()]
        properties = {name: each.json_schema() for name, each in named}
        if "" in properties:
            raise PlaygroundError(f"Parameter {self.parameters.index(dict(named)['']) + 1} needs a name.")
        if repeated := [name for name, count in Counter(name for name, _ in named).items() if count > 1]:
            raise PlaygroundError(f"Several parameters are named {repeated[0]}. Each needs a name of its own.")
        required = [name for name, each in named if each.required]
        parameters = {"type": "object", "properties": properties} | ({"required": required} if required else {})
        function = {"name": self.name.strip(), "description": self.description.strip(), "parameters": parameters}
        return {"type": "function", "function": function}


class ToolsRequest(BaseModel):
    """Tools to declare: pasted text, or a filled-in form."""

    text: str = ""
    form: SimpleTool | None = None


class ToolList(BaseModel):
    """Tools for the editor."""

    tools: list[EditableTool]


class OfferedTool(BaseModel):
    """An entry in the menu of tools that have a function."""

    name: str
    label: str
    tool: EditableTool


class AnswerRequest(PageRequest):
    """A call whose function is to be run."""

    call: EditableCall


class Answer(BaseModel):
    """What a function gave."""

    result: EditableResult


@router.post("/tools")
def declare_tools(body: ToolsRequest) -> ToolList:
    """Read the declarations of tools."""
    if not (found := read_tools(json_text(body.form.declaration()) if body.form else body.text)):
        raise PlaygroundError("There is no tool here.")
    return ToolList(tools=[EditableTool.of(Tool(tool)) for tool in found])


@router.post("/answer")
def answer(body: AnswerRequest, caller: Caller) -> Answer:
    """Run the function for one call, because a person asked for it."""
    context = RequestContext(caller, body)
    declared = [each.tool for each in context.state.declared_tools]
    functions, call = _functions(context, declared), body.call.tool_call().function
    if call.name not in functions and any(tool.name == call.name for tool in declared):
        raise PlaygroundError(f"No function answers {call.name}. Type its result.")
    return Answer(result=EditableResult.of(Toolbox(functions=functions).answer(call, declared, threading.Event())))


@router.post("/with_own_tools")
def with_operator_tools(body: PageRequest, caller: Caller) -> ToolList:
    """The editor's tools, with those of the `--tools` file in place of any of the same name."""
    context = RequestContext(caller, body)
    others = [each for each in context.state.tools if each.tool.name not in _operator_functions(context)]
    return ToolList(tools=[*others, *operator_tools(context)])


def operator_tools(context: RequestContext) -> list[EditableTool]:
    """The declarations of the functions from the `--tools` file, if the caller may use them."""
    declarations = context.config.declarations
    return [EditableTool.of(declarations[name], answer="function") for name in _operator_functions(context)]


def offered_tools(context: RequestContext) -> list[OfferedTool]:
    """The sample tools and the operator's, for the menu."""
    own = [OfferedTool(name=each.tool.name, label=each.tool.name, tool=each) for each in operator_tools(context)]
    samples = [
        OfferedTool(name=tool.name, label=_SAMPLE_LABELS[tool.name][0], tool=EditableTool.of(tool))
        for tool in DECLARATIONS.values()
        if tool.name not in _operator_functions(context)
    ]
    return [*samples, *own]


def function_label(context: RequestContext, tool: Tool) -> str | None:
    """The label of the button that answers a call to `tool`, if a function can."""
    if tool.name in _operator_functions(context):
        return "Run its function"
    return _SAMPLE_LABELS[tool.name][1] if _sample_function(tool) else None


def with_samples_running(state: EditorState) -> EditorState:
    """`state`, with each sample tool set to be answered by its function."""
    tools = [each.replace(answer="function") if _sample_function(each.tool) else each for each in state.tools]
    return state.replace(tools=tools)


def toolbox(context: RequestContext) -> Toolbox:
    """What answers calls during a run without asking: the functions and saved results that the person chose."""
    tools = context.state.declared_tools
    return Toolbox(
        functions=_functions(context, [each.tool for each in tools if each.answer == "function"]),
        saved={each.tool.name: values.decoded(each.saved) for each in tools if each.answer == "saved" and each.saved},
    )


def signature(tool: Tool) -> str:
    """A tool in short, such as `get_weather(city, unit?)`."""
    match tool.parameters:
        case {"properties": dict(properties)} as schema:
            required = schema["required"] if isinstance(schema.get("required"), list) else ()
            return f"{tool.name}({', '.join(name if name in required else f'{name}?' for name in properties)})"
    return f"{tool.name}()"


def _operator_functions(context: RequestContext) -> dict[str, Implementation]:
    return dict(context.config.functions) if context.is_operator or context.config.public_tools else {}


def _sample_function(tool: Tool) -> Implementation | None:
    """Only for the sample's very declaration: somebody's own get_weather must not be answered with made-up data."""
    return next((function for function, declaration in DECLARATIONS.items() if declaration == tool), None)


def _functions(context: RequestContext, tools: list[Tool]) -> dict[str, Implementation]:
    own = _operator_functions(context)
    return {tool.name: function for tool in tools if (function := own.get(tool.name) or _sample_function(tool))}
