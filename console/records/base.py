"""The base of every record that is stored or sent."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Role = Literal["advisor", "operator", "supervisor", "engineer", "instructor"]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)
