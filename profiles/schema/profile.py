"""A whole plant. Get one from `profiles.loading`, which also checks its cross-references."""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import Literal

from pydantic import Field

from profiles.dependencies import unmodelled
from profiles.expressions import Expression
from profiles.schema.authority import Action, Advisors, Approval, Escalation, Procedure, Proposals
from profiles.schema.connection import Connection
from profiles.schema.drawing import Drawing
from profiles.schema.dynamics import ConsequenceSettings, Dynamics
from profiles.schema.experience import Experience
from profiles.schema.fields import Name, Section, Text
from profiles.schema.goals import Hazard, Limit, Target
from profiles.schema.simulation import Simulation
from profiles.schema.tags import Actuator, Instrument, Tag


class Profile(Section):
    """What a plant measures, who may move what, and how it responds."""

    format: Literal[1] = Field(description="The version of this file format.")
    name: Text = Field(min_length=1, max_length=80, description="The unit's name.")
    version: Text = Field(min_length=1, max_length=40, description="The profile's own version.")
    description: Text = Field("", description="What the unit is.")
    connection: Connection = Field(Connection(security="none"), description="The OPC UA server.")
    instruments: dict[Name, Instrument] = Field({}, max_length=50_000, description="What is read.")
    actuators: dict[Name, Actuator] = Field({}, max_length=5000, description="What is moved.")
    model: Dynamics = Field(Dynamics(), description="The equations.")
    experience: Experience | None = Field(None, description="What the history of a learnt model covered.")
    consequence: ConsequenceSettings = Field(ConsequenceSettings(), description="How T4 looks ahead.")
    envelope: dict[Name, Limit] = Field({}, max_length=200, description="Safety limits.")
    targets: dict[Name, Target] = Field({}, max_length=200, description="Operating specifications.")
    hazards: dict[Name, Hazard] = Field({}, max_length=1000, description="Abnormal situations.")
    actions: dict[Name, Action] = Field({}, max_length=1000, description="What can be proposed.")
    procedures: dict[Name, Procedure] = Field({}, max_length=200, description="Moves in a fixed order.")
    approval: Approval = Field(Approval(), description="Signatures.")
    proposals: Proposals = Field(Proposals(), description="Rules for every proposal.")
    escalation: Escalation = Field(Escalation(), description="Unseen escalations.")
    advisors: Advisors = Field(Advisors(), description="Advisors' budgets.")
    drawing: Drawing | None = Field(None, description="A view from above.")
    simulation: Simulation = Field(Simulation(), description="The simulated plant's own behaviour.")

    _folder: Path = Path()

    @property
    def folder(self) -> Path:
        """Where the profile's relative paths start."""
        return self._folder

    @cached_property
    def tags(self) -> dict[str, Tag]:
        return {**self.instruments, **self.actuators}

    @cached_property
    def inputs(self) -> dict[str, str]:
        """Each model input, with the tag that drives it."""
        return {tag.drives: name for name, tag in self.tags.items() if tag.drives}

    @cached_property
    def unmodelled(self) -> dict[str, str]:
        """Each actuator whose effect on the limits is not known, with the reason."""
        return unmodelled(self)

    @cached_property
    def symbols(self) -> dict[str, object]:
        """Every name that an expression over the model can read."""
        return {**self.model.quantities, **self.model.equations, **self.inputs}

    @cached_property
    def settable(self) -> dict[str, object]:
        """What can be given a value in the simulated plant. An instrument that `measures` cannot."""
        free = {name: tag for name, tag in self.instruments.items() if tag.drives or not tag.measures}
        return {**free, **self.actuators, **self.inputs, **self.model.quantities}

    @cached_property
    def labels(self) -> dict[str, dict[str, int]]:
        return {name: tag.values for name, tag in self.tags.items() if tag.values}

    @cached_property
    def canonical(self) -> str:
        """The whole profile as JSON, with defaults and any traced model written out."""
        return self.model_dump_json(exclude_none=True)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.canonical.encode()).hexdigest()

    def horizon_s(self, limit: str) -> float:
        return self.envelope[limit].horizon or self.consequence.horizon

    def risk(self, limit: str) -> float:
        """The largest chance of this limit's failing that still passes."""
        return self.envelope[limit].risk or self.consequence.risk

    @property
    def tail_widening(self) -> float:
        """How much T4 widens a learnt model whose errors had heavy tails, at the smallest risk."""
        risk = min(map(self.risk, self.envelope), default=self.consequence.risk)
        return self.experience.widening(risk) if self.experience else 1.0

    @property
    def horizons_s(self) -> tuple[float, ...]:
        """The profile's own horizon, and each limit's."""
        return (self.consequence.horizon, *map(self.horizon_s, self.envelope))

    def title(self, tag: str) -> str:
        """A tag as messages name it: "FI102 (Feed flow)"."""
        description = self.tags[tag].description
        return f"{tag} ({description})" if description else tag

    def rule(self, text: str) -> Expression:
        """Parse a rule over this profile's tags, or raise ValueError."""
        rule = Expression(text)
        self.bind_rule(rule)
        return rule

    def bind_rule(self, rule: Expression) -> None:
        rule.bind(self.tags, self.labels)
        if rule.calls("delay"):
            raise ValueError("delay() belongs in the model. For a hazard or a cause, use `on_delay`.")
        flag = self.tags.get(rule.text)
        if (
            not rule.is_condition
            and not (flag and flag.type == "boolean")
            and rule.text not in ("true", "false")
        ):
            raise ValueError(f"{rule.text!r:.60} is a number, not a rule. Compare it with something.")

    def bind_term(self, term: Expression) -> None:
        """Check an expression over the model, or raise ValueError."""
        term.bind(
            self.symbols, {name: self.labels[tag] for name, tag in self.inputs.items() if tag in self.labels}
        )
