"""What is wrong with a prompt, how to fix it, and how two prompts differ."""

from playground.checks.arguments import CallChecker, Verdict
from playground.checks.comparison import Comparison, Hunk, as_text, compare
from playground.checks.dataset import check_rows
from playground.checks.finding import Finding, Fix, Report, Severity
from playground.checks.replies import check_response
from playground.checks.report import check, lasting_warnings, request_codes
from playground.checks.rows import CheckedRow, Summary
from playground.checks.thought_status import ThoughtStatus, thoughts

__all__ = [
    "CallChecker",
    "CheckedRow",
    "Comparison",
    "Finding",
    "Fix",
    "Hunk",
    "Report",
    "Severity",
    "Summary",
    "ThoughtStatus",
    "Verdict",
    "as_text",
    "check",
    "check_response",
    "check_rows",
    "compare",
    "lasting_warnings",
    "request_codes",
    "thoughts",
]
