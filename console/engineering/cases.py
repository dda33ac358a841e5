"""Runs the cases kept beside a profile: a situation, a proposal, and the verdict expected."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self
from xml.etree import ElementTree

from pydantic import Field, model_validator

from console.engineering.checking import evaluator_at_end
from console.engineering.situations import Situation, simulate
from console.judging.evaluator import Judge
from console.records.base import printable
from console.records.codes import Code, Tier
from console.records.parsing import storable
from console.records.snapshot import ProposalContext
from console.records.verdicts import Verdict
from plant_adapters.files import FileOptions, read_recording
from profiles.documents import Document
from profiles.errors import InputError
from profiles.schema.authority import Proposer
from profiles.schema.fields import Flag, Section, Text


class Expected(Section):
    outcome: Literal["eligible", "needs_approval", "blocked"] | None = None
    tier: Tier | None = Field(None, description="The first tier to fail.")
    code: Code | None = Field(None, description="One of the failed checks.")
    subject: Text | None = Field(None, description="What that check names.")

    @model_validator(mode="after")
    def _expects_something(self) -> Self:
        if not (self.outcome or self.tier or self.code):
            raise ValueError("Give `outcome`, `tier` or `code`.")
        return self

    def met_by(self, verdict: Verdict) -> bool:
        named = any(self.code in (None, f.code) and self.subject in (None, f.subject) for f in verdict.failed)
        return (
            self.outcome in (None, verdict.outcome)
            and self.tier in (None, verdict.first_failed_tier)
            and (named or not (self.code or self.subject))
        )


class ProfileCase(Section):
    name: Text = Field(min_length=1)
    situation: Situation | None = Field(None, description="Simulated. The calm plant, if left out.")
    readings: Text | None = Field(None, description="A recording instead, relative to this file.")
    role: Proposer = "operator"
    approved: Flag = False
    proposal: dict[str, Any] = Field(description="`decision` is act, and `reason` the name, if left out.")
    expect: Expected

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.situation and self.readings:
            raise ValueError("Give `situation` or `readings`, not both.")
        return self


class Cases(Section):
    format: Literal[1]
    cases: tuple[ProfileCase, ...] = Field(min_length=1, max_length=10_000)


class Result(NamedTuple):
    name: str
    line: int
    verdict: Verdict
    failure: str | None
    seconds: float


def run_cases(judge: Judge, path: Path, options: FileOptions) -> Iterator[Result]:
    document = Document.read(path)
    for number, case in enumerate(document.parse(Cases).cases):
        began, line = time.perf_counter(), document.line_of(("cases", number)) or 1
        try:
            verdict = _judge(judge, case, path.parent, options)
        except (InputError, ValueError) as error:
            raise InputError(f"{path}:{line}: {case.name}: {error}") from None
        failure = None if case.expect.met_by(verdict) else _failure(case.expect, verdict)
        yield Result(case.name, line, verdict, failure, time.perf_counter() - began)


def _judge(judge: Judge, case: ProfileCase, folder: Path, options: FileOptions) -> Verdict:
    submission = judge.read(storable({"decision": "act", "reason": case.name, **case.proposal}), case.name)
    if case.readings:
        recording = read_recording(folder / case.readings, judge.profile, options)
        evaluator = evaluator_at_end(judge, recording, [submission])
    else:
        evaluator = judge.evaluator_for(
            simulate(judge.model, case.situation or Situation(), submission.cited)
        )
    return evaluator.verdict(submission, ProposalContext(role=case.role, approved=case.approved))


def _failure(expected: Expected, verdict: Verdict) -> str:
    wanted = " ".join(expected.model_dump(exclude_none=True).values())
    found = "".join(f"\n{f.tier} {f.code}: {f.message}" for f in verdict.failed)
    return f"Expected {wanted}, but the verdict is {verdict.outcome}.{found}"


def junit(suite_name: str, path: Path, results: Sequence[Result]) -> bytes:
    name, failures = printable(suite_name), sum(result.failure is not None for result in results)
    root = ElementTree.Element("testsuites")
    counts = {"tests": str(len(results)), "failures": str(failures), "errors": "0", "skipped": "0"}
    suite = ElementTree.SubElement(root, "testsuite", counts, name=name)
    for result in results:
        place = {"file": printable(str(path)), "line": str(result.line), "time": f"{result.seconds:.3f}"}
        case = ElementTree.SubElement(suite, "testcase", place, classname=name, name=printable(result.name))
        if result.failure:
            text = printable(result.failure, keep_lines=True)
            ElementTree.SubElement(case, "failure", message=text.partition("\n")[0]).text = text
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))
