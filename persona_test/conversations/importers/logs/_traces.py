"""Reads the exports of tracing tools: OpenTelemetry's spans and events, and Langfuse's traces and observations."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from persona_test.conversations.importers.logs._fragments import (
    Fields,
    Fragment,
    Kind,
    Line,
    parsed,
    read_lines,
    read_output,
    seconds_in,
)
from persona_test.core.errors import InputError
from persona_test.files.text import clean
from persona_test.replies.payloads import role_of, tool_call

# OpenTelemetry's own conventions, then those of OpenLLMetry, OpenInference and Langfuse.
_INPUTS = ("gen_ai.input.messages", "gen_ai.prompt", "llm.input_messages", "langfuse.observation.input")
_OUTPUTS = ("gen_ai.output.messages", "gen_ai.completion", "llm.output_messages", "langfuse.observation.output")
_CONVERSATIONS = ("gen_ai.conversation.id", "session.id", "langfuse.session.id")
_OPENINFERENCE_WRAPPERS = ("message", "message_content", "tool_call")
_MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_QUESTION_FIELDS = ("messages", "input", "message", "question", "query", "prompt", "text", "userinput", "usermessage")
_LANGFUSE_STEPS = ("generation", "span", "event", "agent", "tool", "chain", "retriever", "embedding", "guardrail")


def is_opentelemetry(record: Any) -> bool:
    is_one_span = "attributes" in record and record.keys() & {"context", "traceId", "trace_id", "spanId", "span_id"}
    return bool(is_one_span or record.keys() & {"resourceSpans", "resourceLogs", "resource_spans", "resourceMetrics"})


def read_opentelemetry(record: Any) -> Iterator[Fragment]:
    """Read a batch in OTLP's JSON form, or one span as the SDK's console exporter writes it."""
    fields = Fields(record)
    if "attributes" in record:
        yield _span(fields)
    for span in _nested(fields, "resourcespans", "scopespans", "spans"):
        yield _span(span)
    by_span: dict[tuple[str, str], list[Fields]] = defaultdict(list)
    for event in _nested(fields, "resourcelogs", "scopelogs", "logrecords"):
        by_span[event.text("traceid"), event.text("spanid")].append(event)
    for (trace, span_id), events in by_span.items():
        for own in [events] if span_id else ([event] for event in events):
            yield _span(Fields({"traceid": trace, "parentid": "unknown", "starttime": own[0].get("timeunixnano")}), own)


def is_langfuse(record: Any) -> bool:
    fields = Fields(record)
    if fields.get("observations") is not None or (
        fields.get("traceid") and fields.text("type").lower() in _LANGFUSE_STEPS
    ):
        return True
    is_trace = record.keys() >= {"id", "input", "output"} and fields.get("timestamp") and "object" not in record
    return bool(is_trace and record.keys() & {"name", "sessionId", "session_id", "projectId", "project_id", "tags"})


def read_langfuse(record: Any) -> Iterator[Fragment]:
    """Read a trace, with its observations if it holds them, or one observation."""
    fields = Fields(record, record.get("trace"))
    kind = fields.text("type").lower()
    is_root = not fields.get("parentobservationid") or fields.text("isrootobservation").lower() == "true"
    fragment = fields.fragment(Kind.STEP, trace=fields.text("traceid", "id"))
    if kind == "tool":
        fragment.output = [Line("assistant", "", [tool_call(fields.text("name"), fields.get("input"))])]
    elif kind == "generation" or (is_root and kind in ("", "span", "agent", "chain")):
        fragment.kind = Kind.CALL if kind == "generation" else Kind.ROOT
        fragment.lines, fragment.output = _read_input(fields.get("input")), read_output(parsed(fields.get("output")))
    yield fragment
    for observation in fields.get("observations") or ():
        if isinstance(observation, dict):
            yield from read_langfuse({"traceId": fragment.trace, **observation})


def _nested(fields: Fields, *names: str) -> list[Fields]:
    level = [fields]
    for name in names:
        level = [Fields(child) for parent in level for child in parent.get(name) or ()]
    return level


def _span(span: Fields, events: list[Fields] | None = None) -> Fragment:
    attributes = _attributes(span.get("attributes"))
    sent, received = [], []
    for event in events or _nested(span, "events"):
        own = _attributes(event.get("attributes"))
        attributes |= own
        name = event.text("eventname", "name") or own.get("event.name", "")
        body = parsed(_plain(event.get("body")) or own.get("gen_ai.event.content")) or own
        # Up to version 1.36 of the conventions, each message was an event of its own.
        if name in _MESSAGE_EVENTS and isinstance(body, dict):
            sent.append({"role": _MESSAGE_EVENTS[name], **body})
        elif name == "gen_ai.choice":
            received.append(body)
    fragment = Fields(attributes).fragment(
        Kind.CALL if span.get("parentspanid", "parentid") else Kind.ROOT,
        lines=_read_input(_messages_in(attributes, _INPUTS) or sent),
        output=read_output(_first_choice(_messages_in(attributes, _OUTPUTS) or received or None)),
        conversation=next((clean(str(attributes[name])) for name in _CONVERSATIONS if attributes.get(name)), ""),
        character=clean(str(attributes.get("gen_ai.agent.name", ""))),
        trace=span.text("traceid") or Fields(span.get("context")).text("traceid"),
        time=seconds_in(span.get("starttimeunixnano", "starttime")),
    )
    if tool := attributes.get("gen_ai.tool.name"):
        call = tool_call(tool, attributes.get("gen_ai.tool.call.arguments"))
        fragment.kind, fragment.output = Kind.STEP, [Line("assistant", "", [call])]
    return fragment


def _first_choice(output: Any) -> Any:
    """Output messages are alternatives, unless tool calls show that they are the steps of one turn."""
    is_alternatives = isinstance(output, list) and not any(line.tool_calls for line in read_output(output))
    return output[:1] if is_alternatives else output


def _attributes(value: Any) -> Any:
    if isinstance(value, list):
        return {pair.get("key"): _plain(pair.get("value")) for pair in value if isinstance(pair, dict)}
    return dict(value) if isinstance(value := parsed(value), dict) else {}


def _plain(value: Any) -> Any:
    """OTLP wraps each value in an object that names its type, such as `{"stringValue": ...}`."""
    if not (isinstance(value, dict) and len(value) == 1 and next(iter(value)).lower().endswith("value")):
        return value
    ((kind, inner),) = value.items()
    if kind.startswith("kvlist"):
        return _attributes(inner.get("values", []))
    if kind.startswith("array"):
        return list(map(_plain, inner.get("values", [])))
    return int(inner) if kind.startswith("int") else inner


def _messages_in(attributes: Any, names: tuple[str, ...]) -> Any:
    """Messages are one attribute, or are spread over many, such as `gen_ai.prompt.0.role`."""
    for name in names:
        if name in attributes:
            return parsed(attributes[name])
        tree: Any = {}
        for key in (key for key in attributes if key.startswith(f"{name}.")):
            *path, last = (
                "content" if step == "contents" else step
                for step in key.removeprefix(f"{name}.").split(".")
                if step not in _OPENINFERENCE_WRAPPERS
            )
            branch = tree
            for step in path:
                branch = branch.setdefault(step, {})
            branch[last] = attributes[key]
        if tree:
            return _with_lists(tree)
    return None


def _with_lists(tree: Any) -> Any:
    if not isinstance(tree, dict):
        return tree
    if all(map(str.isdecimal, tree)):
        return [_with_lists(tree[key]) for key in sorted(tree, key=int)]
    return {key: _with_lists(value) for key, value in tree.items()}


def _read_input(value: object) -> list[Line]:
    """A step's input is whatever the application passed: messages, a text, or a function's arguments."""
    value = parsed(value)
    if isinstance(value, str):
        return [Line("user", clean(value))] if value else []
    if isinstance(value, dict) and not role_of(value):
        fields = Fields(value, value.get("kwargs"))
        arguments = fields.get("args")
        last_argument = arguments[-1] if isinstance(arguments, list) and arguments else None
        return _read_input(fields.get(*_QUESTION_FIELDS) or last_argument)
    try:
        return read_lines([value] if isinstance(value, dict) else value)
    except InputError:
        return []
