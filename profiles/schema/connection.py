"""How the station reaches the equipment. A profile names where a secret is, never the secret."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from profiles.schema.fields import Duration, Section, Text
from profiles.schema.parts import Part

WEAK_POLICIES = ("Basic256", "Basic128Rsa15")
OneForEachServer = Annotated[tuple[Text, ...], Field(min_length=1, max_length=8)]


class Heartbeat(Part):
    """A counter that the controller's program changes on every scan."""

    node: Text = Field(description="The counter's node.")
    within: Duration = Field(description="The controller counts as stopped once it is still for this long.")


class Connection(Section):
    """The OPC UA server. File paths are relative to the profile."""

    endpoint: Text | OneForEachServer = Field(
        "opc.tcp://127.0.0.1:4840", description="The server's address, or a list for a redundant set."
    )
    security: Literal["none", "sign", "sign_and_encrypt"] = Field(
        "sign_and_encrypt", description="`none` is for loopback only; `sign` needs `accept_weak_security`."
    )
    policy: Literal[
        "Basic256Sha256", "Aes128Sha256RsaOaep", "Aes256Sha256RsaPss", "Basic256", "Basic128Rsa15"
    ] = Field("Basic256Sha256", description="The security policy. The last two need `accept_weak_security`.")
    accept_weak_security: Text | None = Field(
        None,
        pattern=r"\S",
        description="Why a pinned server may use weaker security, or an expired or malformed certificate.",
    )
    certificate: Text | None = Field(None, description="File of our application certificate.")
    private_key: Text | None = Field(None, description="File of its private key.")
    server_certificate: Text | OneForEachServer | None = Field(
        None, description="File of the one server certificate accepted; for a set, one for each endpoint."
    )
    trust_store: Text | None = Field(None, description="Folder of trusted certificates, instead of a pin.")
    username: Text | None = Field(None, description="The OPC UA user.")
    password_env: Text | None = Field(None, description="Environment variable that holds the password.")
    password_file: Text | None = Field(None, description="File that holds the password.")
    user_certificate: Text | None = Field(None, description="File of a user certificate, instead of a name.")
    user_key: Text | None = Field(None, description="File of the user certificate's private key.")
    heartbeat: Heartbeat | None = Field(None, description="Proof that the controller's program is running.")
    no_heartbeat: Text | None = Field(
        None, min_length=1, description="Why there is no heartbeat. Writing needs one or the other."
    )
    no_service_level: Text | None = Field(
        None, pattern=r"\S", description="Why a lone server's ServiceLevel means nothing, so is not read."
    )
    permit_lasts: Duration | None = Field(
        None,
        description="How long after its Read a write may go out. Default: two scans, at least 2 s.",
    )
    scan: Duration = Field(1.0, description="How often readings are taken.")
    timeout: Duration = Field(5.0, description="Silence after which the link is lost or a write is unknown.")

    @field_validator("endpoint")
    @classmethod
    def _holds_no_secret(cls, endpoint: str | tuple[str, ...]) -> str | tuple[str, ...]:
        if "@" in "".join(endpoint):
            raise ValueError("An endpoint cannot hold a user or password. Use `username` and `password_env`.")
        return endpoint

    @model_validator(mode="after")
    def _fits_its_servers(self) -> Self:
        count = len(self.endpoints)
        if len(set(self.endpoints)) < count:
            raise ValueError("An endpoint is listed twice. Remove one.")
        if isinstance(self.server_certificate, tuple) and len(self.server_certificate) != count:
            raise ValueError("`server_certificate` needs one file for each endpoint, in the same order.")
        if self.no_service_level and count > 1:
            raise ValueError("The server of a set is chosen by its ServiceLevel. Remove `no_service_level`.")
        return self

    @property
    def endpoints(self) -> tuple[str, ...]:
        return (self.endpoint,) if isinstance(self.endpoint, str) else self.endpoint
